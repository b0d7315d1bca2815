package load

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/schema"
)

// sameMeaning compares all but places, and warnings, which quote how the files spell things.
var sameMeaning = cmp.Options{
	cmpopts.IgnoreTypes(schema.Position{}),
	cmpopts.IgnoreFields(schema.Desired{}, "Warnings"),
	cmpopts.EquateEmpty(),
	cmp.Comparer(func(a, b *time.Location) bool { return a.String() == b.String() }),
}

const tidyYAML = `targets:
  podman:
    host: unix:///run/podman.sock
  prod:
    driver: kubernetes
    namespace: agents
sandboxes:
  "007":
    target: prod
    mode: Suspended
    holds:
      INC-1:
        reason: "see #12: it's odd"
      INC-2:
        state: Closed
  crawlers:
    target: prod
    namespace: web
    match:
      labels:
        gpu: "no"
      claimLabels:
        tier: dev
      podLabels:
        app: a
      namespaceLabels:
        team: ml
      image: crawler:2
      except:
        image: crawler:3
    schedule:
      timeZone: Europe/Berlin
      running: ["Mon,Wed 08:00-19:00"]
      resume: false
    idleAfter: 15m
    maxAge: 3d
    deleteAfterSuspended: 1d12h
    holdOnAlert: true
  mine:
    target: prod
    claim: c
    shutdownTime: "2027-01-31T18:00:00Z"
    shutdownPolicy: Delete
  scratch:
    target: process
    command: [sleep, "1000"]
    workdir: /srv/scratch
    gracePeriod: 0s
`

func TestEncodeOmitsDefaults(t *testing.T) {
	desired := loadFile(t, "f.yaml", tidyYAML)
	must(t, desired.Err)
	text, err := Encode(YAML, desired)
	must(t, err)
	if diff := cmp.Diff(tidyYAML, string(text)); diff != "" {
		t.Error(diff)
	}
	text, err = Encode(CUE, desired)
	must(t, err)
	if diff := cmp.Diff(desired, loadFile(t, "f.cue", string(text)), sameMeaning); diff != "" {
		t.Error(diff)
	}
}

func TestEncodeWritesAHoldAlone(t *testing.T) {
	part := schema.Desired{Sandboxes: []schema.Sandbox{{Key: "a", Holds: []schema.DeclaredHold{{Hold: schema.Hold{ID: "h-1", Reason: "why"}}}}}}
	for format, want := range map[Format]string{
		YAML: "sandboxes:\n  a:\n    holds:\n      h-1:\n        reason: why\n",
		CUE:  "sandboxes: {\n\ta: {\n\t\tholds: {\n\t\t\t\"h-1\": {\n\t\t\t\treason: \"why\"\n\t\t\t}\n\t\t}\n\t}\n}\n",
	} {
		if got, err := Encode(format, part); err != nil || string(got) != want {
			t.Errorf("%s: got %v and\n%s\nwant\n%s", format, err, got, want)
		}
	}
}

func TestEncodeRefusesWhatWouldNotLoad(t *testing.T) {
	for _, s := range []schema.Sandbox{{Key: "docker/a"}, {Key: "a", Labels: map[string]string{"k": "\xff"}}} {
		for _, format := range []Format{YAML, CUE} {
			if text, err := Encode(format, schema.Desired{Sandboxes: []schema.Sandbox{s}}); err == nil {
				t.Errorf("wrote %s", text)
			}
		}
	}
	if text, err := Encode(CUE, schema.Desired{Sandboxes: []schema.Sandbox{{Key: "e\u0301"}}}); err == nil {
		t.Errorf("wrote %s", text)
	}
}

func TestEncodedTextStaysText(t *testing.T) {
	traps := rapid.SampledFrom([]string{
		"null", "~", "true", "no", "007", "1e3", "<<", "=", "*a", "&a", "!t", "#d", "_h", "_", "- ", ": ", " #", ":", "---", "...",
		`\(x)`, `"""`, "'", `\`, "{", "]", ",", "|", ">", "?", "%", "@", "for", "if", "let", "import", "package", "string",
		"2027-01-31", "12:30", "claim:", " ", "\n", "\t", "\u2028", "\ufeff", "\u0085", "e\u0301", "😀",
	})
	text := rapid.Map(rapid.SliceOfN(rapid.OneOf(traps, traps, rapid.StringN(0, 6, -1)), 1, 3), func(parts []string) string { return strings.Join(parts, "") })
	key := text.Filter(func(s string) bool { return checkKey(s) == nil && norm.NFC.IsNormalString(s) })
	reason := text.Filter(func(s string) bool {
		return strings.TrimSpace(s) != "" && schema.Hold{ID: "h", Reason: s}.Validate() == nil
	})
	dir := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		id := rapid.OneOf(traps, rapid.StringMatching(`[\w.-]{1,9}`)).Filter(func(s string) bool { return schema.Hold{ID: s}.Validate() == nil })
		target := key.Filter(func(s string) bool { return !slices.Contains(kinds.Names(), s) }).Draw(rt, "target")
		want := schema.Desired{
			Targets: map[string]schema.Target{target: {Driver: schema.Process}},
			Sandboxes: []schema.Sandbox{{
				Key:     key.Draw(rt, "key"),
				Address: schema.Address{Target: target, Name: key.Draw(rt, "name")},
				Labels:  map[string]string{key.Filter(func(s string) bool { return checkLabelKey(s) == nil }).Draw(rt, "label"): text.Draw(rt, "value")},
				Command: []string{"echo", strings.ReplaceAll(text.Draw(rt, "argument"), "\x00", "")},
				Workdir: "/w",
				Holds:   []schema.DeclaredHold{{Hold: schema.Hold{ID: id.Draw(rt, "id"), Reason: reason.Draw(rt, "reason")}}},
			}},
		}
		for _, format := range []Format{YAML, CUE} {
			encoded, err := Encode(format, want)
			must(t, err)
			file := "f." + string(format)
			write(t, dir, file, string(encoded))
			got := Files(t.Context(), Options{Dir: dir, Paths: []string{file}})
			if got.Err != nil {
				rt.Fatalf("%v in\n%s", got.Err, encoded)
			}
			if diff := cmp.Diff(want, got, sameMeaning); diff != "" {
				rt.Fatalf("%s in\n%s", diff, encoded)
			}
		}
	})
}
