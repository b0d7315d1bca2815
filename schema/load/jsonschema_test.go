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
		{scheduleFields, cue.MakePath(sandbox, cue.Str("schedule").Optional())},
		{holdFields, cue.ParsePath("#Hold")},
	} {
		fields, err := root.LookupPath(c.path).Fields(cue.Optional(true))
		must(t, err)
		var names []string
		for fields.Next() {
			names = append(names, fields.Selector().Unquoted())
		}
		if !slices.Equal(names, c.fields) {
			t.Errorf("%s has %v, and the decoder %v", c.path, names, c.fields)
		}
	}
}

// JSON is also CUE, so one text goes to all three.
func TestTheDecoderAndBothSchemasAgree(t *testing.T) {
	ctx := cuecontext.New()
	cueSchema := ctx.CompileString(schema.CUE()).LookupPath(cue.ParsePath("#File"))
	text, err := JSONSchema()
	must(t, err)
	var parsed jsonschema.Schema
	must(t, json.Unmarshal(text, &parsed))
	jsonSchema, err := parsed.Resolve(nil)
	must(t, err)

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

		`"shutdownTime": "2027-01-31T18:00:00+01:00", "shutdownPolicy": "Delete"`:     true,
		`"schedule": {"timeZone": "UTC", "running": ["Mon"]}`:                         true,
		`"holds": {"a": {"reason": "r", "actor": "a", "state": "Active"}}`:            true,
		`"holds": {"a": {"state": "Released"}, "b": {"state": "Closed"}}`:             true,
		`"holds": {"` + strings.Repeat("a", 64) + `": {"reason": "the ID too long"}}`: false,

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
		var value any
		must(t, json.Unmarshal([]byte(file), &value))
		for judge, err := range map[string]error{
			"the decoder":     loadFile(t, "f.cue", file).Err,
			"the CUE schema":  cueSchema.Unify(ctx.CompileString(file)).Validate(cue.Concrete(true)),
			"the JSON Schema": jsonSchema.Validate(value),
		} {
			if (err == nil) != files[file] {
				t.Errorf("%s says %v of %s", judge, err, file)
			}
		}
	}
}
