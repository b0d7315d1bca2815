package load

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sandhold/sandhold/schema"
)

const workerArg = "serve-cue-worker"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == workerArg {
		if err := ServeWorker(os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func worker(t testing.TB) []string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return []string{self, workerArg}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	if target, ok := strings.CutPrefix(content, "-> "); ok {
		must(t, os.Symlink(strings.ReplaceAll(strings.TrimSpace(target), "$DIR", dir), path))
		return
	}
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

// loadFile loads one file from a new folder.
func loadFile(t testing.TB, name, content string) schema.Desired {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, name, content)
	return Files(t.Context(), Options{Dir: dir, Paths: []string{name}})
}

// TestArchives loads the files of each archive in testdata and compares the outcome with
// its "want" file. A file that starts with "-> " is a link, and one under ../ is outside the
// working folder. "args" holds -f and -t flags, and "drivers" the allowed ones.
// UPDATE=1 rewrites "want".
func TestArchives(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	must(t, err)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			must(t, err)
			opts := Options{Dir: filepath.Join(t.TempDir(), "repo"), Now: time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC)}
			must(t, os.Mkdir(opts.Dir, 0o755))
			want := &archive.Files[len(archive.Files)-1]
			for _, file := range archive.Files[:len(archive.Files)-1] {
				switch file.Name {
				case "args":
					for args := strings.Fields(string(file.Data)); len(args) > 0; args = args[2:] {
						list := map[string]*[]string{"-f": &opts.Paths, "-t": &opts.Tags}[args[0]]
						*list = append(*list, args[1])
					}
				case "drivers":
					for name := range strings.FieldsSeq(string(file.Data)) {
						opts.Drivers = append(opts.Drivers, schema.Driver(name))
					}
				case "stdin":
					opts.Stdin = strings.NewReader(string(file.Data))
				default:
					write(t, opts.Dir, file.Name, string(file.Data))
				}
			}
			outcome := func() string { return strings.ReplaceAll(describe(t, Files(t.Context(), opts)), opts.Dir, "$DIR") }
			got := outcome()
			if os.Getenv("UPDATE") != "" {
				want.Data = []byte(got)
				must(t, os.WriteFile(path, txtar.Format(archive), 0o644))
			}
			if diff := cmp.Diff(string(want.Data), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if opts.Worker = worker(t); strings.HasPrefix(filepath.Base(path), "cue") {
				if diff := cmp.Diff(got, outcome()); diff != "" {
					t.Errorf("(-in process +in a worker):\n%s", diff)
				}
			}
		})
	}
}

// describe gives one line to each target, sandbox, hold and error.
func describe(t testing.TB, desired schema.Desired) string {
	var b strings.Builder
	if len(desired.Targets) > 0 {
		fmt.Fprintln(&b, "targets", desired.Targets)
	}
	for _, s := range desired.Sandboxes {
		fmt.Fprintf(&b, "%s: %s = %s", s.At, s.Key, s.Address)
		add := func(given bool, format string, args ...any) {
			if given {
				fmt.Fprintf(&b, " "+format, args...)
			}
		}
		add(s.Match != nil, "match=%s", describeMatch(s.Match))
		add(s.Mode != "", "%s@%s", s.Mode, s.ModeAt)
		add(s.Schedule != nil, "%v@%s", s.Schedule, s.ModeAt)
		add(s.IdleAfter != 0, "idleAfter=%s", s.IdleAfter)
		add(s.HoldOnAlert, "holdOnAlert")
		add(s.GracePeriod != nil, "grace=%v", s.GracePeriod)
		add(!s.ShutdownTime.IsZero(), "until=%s", s.ShutdownTime.Format(time.RFC3339Nano))
		add(s.MaxAge != 0, "maxAge=%s", s.MaxAge)
		add(s.DeleteAfterSuspended != 0, "deleteAfter=%s", s.DeleteAfterSuspended)
		add(s.ShutdownPolicy != "", "then=%s", s.ShutdownPolicy)
		add(s.Labels != nil, "labels=%v", s.Labels)
		add(s.Command != nil, "command=%q", s.Command)
		add(s.Workdir != "", "in=%s", s.Workdir)
		b.WriteString("\n")
		for _, h := range s.Holds {
			fmt.Fprintf(&b, "%s:   hold %s %s %q by %q\n", h.At, h.ID, h.State, h.Reason, h.Actor)
		}
	}
	for _, err := range fileErrors(t, desired) {
		fmt.Fprintln(&b, "error", err)
	}
	for _, warning := range desired.Warnings {
		fmt.Fprintln(&b, "warning", &warning)
	}
	return b.String()
}

func describeMatch(m *schema.Match) string {
	if m == nil {
		return ""
	}
	text := fmt.Sprintf("&{%v %s %s}", m.Labels, m.Image, m.Namespace)
	if len(m.ClaimLabels)+len(m.PodLabels)+len(m.NamespaceLabels) > 0 {
		text += fmt.Sprintf(" claim=%v pod=%v namespace=%v", m.ClaimLabels, m.PodLabels, m.NamespaceLabels)
	}
	if m.Except != nil {
		text += " except=" + describeMatch(m.Except)
	}
	return text
}

func fileErrors(t testing.TB, desired schema.Desired) (errs []*schema.FileError) {
	t.Helper()
	if desired.Err == nil {
		return nil
	}
	joined, ok := desired.Err.(interface{ Unwrap() []error })
	if !ok {
		t.Fatalf("%v is not a join", desired.Err)
	}
	for _, err := range joined.Unwrap() {
		fileErr, ok := errors.AsType[*schema.FileError](err)
		if !ok {
			t.Fatalf("%v is not a FileError", err)
		}
		errs = append(errs, fileErr)
	}
	return errs
}

func wantError(t testing.TB, desired schema.Desired, part string) {
	t.Helper()
	if desired.Err == nil || !strings.Contains(desired.Err.Error(), part) {
		t.Errorf("got error %v, want one with %q", desired.Err, part)
	}
}
