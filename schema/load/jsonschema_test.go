package load

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"github.com/google/jsonschema-go/jsonschema"
	"gopkg.in/yaml.v3"

	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/schema"
)

func TestTheDecoderAndTheSchemaHaveTheSameFields(t *testing.T) {
	root := cuecontext.New().CompileString(schema.CUE())
	sandbox := cue.Def("#Sandbox")
	for _, c := range []struct {
		fields []string
		path   cue.Path
	}{
		{fileFields, cue.ParsePath("#File")},
		{targetFields, cue.ParsePath("#Target")},
		{sandboxFields, cue.MakePath(sandbox)},
		{matchFields, cue.MakePath(sandbox, cue.Str("match").Optional())},
		{exceptFields, cue.ParsePath("#Selector")},
		{scheduleFields, cue.MakePath(sandbox, cue.Str("schedule").Optional())},
		{holdFields, cue.ParsePath("#Hold")},
	} {
		fields, err := root.LookupPath(c.path).Fields(cue.Optional(true))
		must(t, err)
		var names []string
		for fields.Next() {
			names = append(names, fields.Selector().Unquoted())
		}
		if slices.Sort(names); !slices.Equal(names, slices.Sorted(slices.Values(c.fields))) {
			t.Errorf("%s has %v, and the decoder %v", c.path, names, c.fields)
		}
	}
}

// JSON is also CUE, so one text goes to both.
func TestTheDecoderAndTheCUESchemaAgree(t *testing.T) {
	ctx := cuecontext.New()
	cueSchema := ctx.CompileString(schema.CUE()).LookupPath(cue.ParsePath("#File"))

	editor := editorsSchema(t)
	files := map[string]bool{
		`{"sandboxes": {}, "x-mine": [1]}`:                   true,
		`{"sandbox": {}}`:                                    false,
		`{"sandboxes": []}`:                                  false,
		`{"sandboxes": {"a/b": {"target": "docker"}}}`:       false,
		`{"sandboxes": {"my vm": {"target": "libvirt"}}}`:    true,
		`{"targets": {"-t": {"driver": "docker"}}}`:          false,
		`{"targets": {"t": {"driver": "lxd"}}}`:              false,
		`{"targets": {"docker": {"hots": "tcp://h:1"}}}`:     false,
		`{"targets": {"docker": {"host": "tcp://h:1"}}}`:     true,
		`{"targets": {"kubernetes": {"context": "a:b/c"}}}`:  true,
		`{"targets": {"kubernetes": {"namespace": "team"}}}`: true,

		`{"sandboxes": {"a": {"target": "process", "command": ["x", ""], "workdir": "w"}}}`: true,
		`{"sandboxes": {"a": {"target": "process", "command": [], "workdir": "w"}}}`:        false,
	}
	for _, driver := range kinds.Names() {
		files[`{"targets": {"t": {"driver": "`+driver+`"}}}`] = true
	}
	for fields, valid := range map[string]bool{
		`"name": "n", "namespace": "ns", "mode": "Running"`: true,
		`"claim": "c", "mode": "Suspended"`:                 true,
		`"match": {"labels": {"a.io/b": ""}, "image": "i"}`: true,
		`"shutdownPolicy": "Retain", "gracePeriod": "0"`:    true,
		`"gracePeriod": "1m30.5s", "labels": {"k": "v"}`:    true,

		`"namespace": "*", "match": {"podLabels": {"a": "b"}, "except": {"image": "i"}}`: true,
		`"maxAge": "3d", "shutdownPolicy": "Delete", "deleteAfterSuspended": "1d12h"`:    true,
		`"schedule": {"timeZone": "UTC", "running": ["Mon"], "resume": false}`:           true,
		`"schedule": {"timeZone": "UTC", "running": ["Mon"], "resume": "false"}`:         false,
		`"match": {"except": {"except": {"image": "i"}}}`:                                false,

		`"shutdownTime": "2027-01-31T18:00:00+01:00", "shutdownPolicy": "Delete"`:     true,
		`"schedule": {"timeZone": "UTC", "running": ["Mon"]}`:                         true,
		`"holds": {"a": {"reason": "r", "actor": "a", "state": "Active"}}`:            true,
		`"holds": {"a": {"state": "Released"}, "b": {"state": "Closed"}}`:             true,
		`"holds": {"` + strings.Repeat("a", 64) + `": {"reason": "the ID too long"}}`: false,

		`"idleAfter": "15m"`: true, `"idleAfter": "15"`: false, `"idleAfter": 15`: false,
		`"holdOnAlert": true`: true, `"holdOnAlert": "true"`: false, `"holdOnAlert": 1`: false,

		`"Name": "n"`: false, `"name": ""`: false, `"name": 7`: false, `"name": null`: false,
		`"mode": "running"`: false, `"mode": "Stopped"`: false, `"gracePeriod": "30"`: false,
		`"shutdownTime": "30m"`: false, `"shutdownTime": "2027-01-31T18:00:00"`: false,
		`"shutdownPolicy": "Keep"`: false, `"labels": {"a=b": "c"}`: false, `"labels": {"a": 1}`: false,
		`"match": {"name": "n"}`: false, `"schedule": {"running": ["Mon"]}`: false,
		`"schedule": {"timeZone": "UTC", "running": []}`: false, `"holds": {"a": {"state": "Done"}}`: false,
		`"holds": {"a": {"reason": "a\nb"}}`: false, `"holds": {"a": {"reason": "r", "id": "a"}}`: false,
	} {
		files[`{"sandboxes": {"a": {"target": "kubernetes", `+fields+`}}}`] = valid
	}

	for _, file := range slices.Sorted(maps.Keys(files)) {
		for judge, err := range map[string]error{
			"the decoder":    loadFile(t, "f.cue", file).Err,
			"the CUE schema": cueSchema.Unify(ctx.CompileString(file)).Validate(cue.Concrete(true)),
		} {
			if (err == nil) != files[file] {
				t.Errorf("%s says %v of %s", judge, err, file)
			}
		}
		agreeAsYAML(t, editor, file)
	}
}

func editorsSchema(t *testing.T) *jsonschema.Resolved {
	t.Helper()
	text, err := JSONSchema()
	must(t, err)
	var parsed jsonschema.Schema
	must(t, json.Unmarshal(text, &parsed))
	resolved, err := parsed.Resolve(nil)
	must(t, err)
	return resolved
}

// agreeAsYAML checks that the JSON Schema judges a file as the decoder does, and returns the verdict.
func agreeAsYAML(t *testing.T, editor *jsonschema.Resolved, file string) (valid bool) {
	t.Helper()
	var value any
	must(t, yaml.Unmarshal([]byte(file), &value))
	asJSON, err := json.Marshal(value)
	must(t, err)
	must(t, json.Unmarshal(asJSON, &value))
	decoded, validated := loadFile(t, "f.yaml", file).Err, editor.Validate(value)
	if (decoded == nil) != (validated == nil) {
		t.Errorf("of %s the decoder says %v, and the JSON Schema %v", file, decoded, validated)
	}
	return decoded == nil
}

func TestTheJSONSchemaJudgesYAMLAsTheDecoderDoes(t *testing.T) {
	files := map[string]bool{
		`{targets: null, sandboxes: null}`:                                                    true,
		`{targets: {t: {driver: DOCKER}}}`:                                                    true,
		`{apiVersion: agents.x-k8s.io/v1beta1, kind: Sandbox, metadata: {name: a}, spec: {}}`: true,
		`{apiVersion: v1, kind: List, sandboxes: {}}`:                                         false,
		`{sandboxes: {a: {target: process, command: [sleep, 5], workdir: w}}}`:                true,
		`{sandboxes: {a: {target: libvirt, maxAge: 1d}}}`:                                     false,
		`{sandboxes: {a: {target: docker, claim: c}}}`:                                        false,
		`{sandboxes: {a: {target: docker, match: {except: {podLabels: {a: b}}}}}}`:            false,
	}
	for fields, valid := range map[string]bool{
		`mode: stopped, shutdownPolicy: RETAIN, gracePeriod: 0`:                          true,
		`name: 7, labels: {a: 1, b: true}, holds: null`:                                  true,
		`labels: null, holds: {a: {state: closed}, b: {reason: "folded\n"}}`:             true,
		`match: {claimLabels: {pinned: true}}`:                                           true,
		`schedule: {timeZone: UTC, running: ["Mon, Wed 8:00 - 24:00"], resume: "False"}`: true,

		`gracePeriod: 30`: false, `maxAge: 3`: false, `maxAge: 1w`: false, `shutdownTime: 2027`: false,
		`name: a/b`: false, `namespace: Web`: false, `claim: A`: false, `name: n, claim: c`: false,
		`match: {}`: false, `match: {labels: {}}`: false, `match: {podLabels: null}`: false, `match: {except: {}}`: false,
		`holds: {a: {}}`: false, `holds: {a: {state: active}}`: false, `holds: {a: null}`: false,
		`mode: Running, schedule: {timeZone: UTC, running: [Mon]}`: false,
		`schedule: {timeZone: UTC, running: ["Mon 8-19"]}`:         false,
		`schedule: {timeZone: UTC, running: [Mon], resume: never}`: false,
	} {
		files[`{sandboxes: {a: {target: kubernetes, `+fields+`}}}`] = valid
	}
	editor := editorsSchema(t)
	for file, want := range files {
		if got := agreeAsYAML(t, editor, file); got != want {
			t.Errorf("%s is valid: %v", file, got)
		}
	}
}
