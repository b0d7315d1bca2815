package load

import (
	"encoding/json"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/encoding/jsonschema"

	"github.com/sandhold/sandhold/schema"
)

// JSONSchema returns [schema.CUE] as a JSON Schema, for editors.
func JSONSchema() ([]byte, error) {
	ctx := cuecontext.New()
	file := ctx.CompileString(schema.CUE()).LookupPath(cue.ParsePath("#File"))
	generated, err := jsonschema.Generate(file, nil)
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(ctx.BuildExpr(generated), "", "  ")
	if err != nil {
		return nil, err
	}
	return append(text, '\n'), nil
}
