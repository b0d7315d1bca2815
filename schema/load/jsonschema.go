package load

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/encoding/jsonschema"

	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/schema"
)

// rule is a JSON Schema, or a part of one.
type rule = map[string]any

// JSONSchema returns a JSON Schema of the YAML and JSON files, for editors. It starts from [schema.CUE],
// allows what YAML and JSON files may do beyond CUE, and adds the rules that can be checked in a single file.
func JSONSchema() ([]byte, error) {
	ctx := cuecontext.New()
	file := ctx.CompileString(schema.CUE()).LookupPath(cue.ParsePath("#File"))
	generated, err := jsonschema.Generate(file, nil)
	if err != nil {
		return nil, err
	}
	var root rule
	if err := ctx.BuildExpr(generated).Decode(&root); err != nil {
		return nil, err
	}
	loosenScalars(root)
	allowBlanksAndManifests(root)
	addEntryRules(root)
	addSelectorRules(root)
	addValueRules(root)
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

// at returns the rule at a path of keys, such as "$defs Hold".
func at(r rule, path string) rule {
	for key := range strings.FieldsSeq(path) {
		r = r[key].(rule)
	}
	return r
}

// loosenScalars lets a number or a boolean stand for its text, and an enum have any letter case.
func loosenScalars(r rule) {
	for _, value := range r {
		parts, isList := value.([]any)
		if !isList {
			parts = []any{value}
		}
		for _, part := range parts {
			if inner, ok := part.(rule); ok {
				loosenScalars(inner)
			}
		}
	}
	if r["type"] == "string" {
		r["type"] = []string{"string", "number", "boolean"}
	}
	if values, ok := r["enum"].([]any); ok {
		var words []string
		for _, value := range values {
			words = append(words, value.(string))
		}
		if slices.Contains(words, string(schema.ModeSuspended)) {
			words = append(words, "Stopped")
		}
		delete(r, "enum")
		r["anyOf"] = []rule{{"enum": values}, inAnyCase(words...)} // Editors offer completions from the enum.
	}
}

var letter = regexp.MustCompile(`[A-Za-z]`)

// inAnyCase spells each letter both ways, since a JSON Schema's patterns have no flags.
func inAnyCase(words ...string) rule {
	pattern := letter.ReplaceAllStringFunc(strings.Join(words, "|"), func(l string) string {
		return "[" + strings.ToUpper(l) + strings.ToLower(l) + "]"
	})
	return rule{"type": "string", "pattern": "^(" + pattern + ")$"}
}

func allowBlanksAndManifests(root rule) {
	for _, path := range []string{"properties targets", "properties sandboxes", "$defs Sandbox properties holds", "$defs Labels"} {
		at(root, path)["type"] = []string{"object", "null"}
	}
	delete(root, "additionalProperties")
	own := "^(" + strings.Join(fileFields, "|") + ")$"
	root["if"] = rule{"required": []string{"apiVersion", "kind"}}
	root["then"] = rule{"propertyNames": rule{"not": rule{"pattern": own}}}
	root["else"] = rule{"propertyNames": rule{"pattern": own + "|^x-"}}
}

// addEntryRules adds the rules for a sandbox's entry. It requires no field that another file may supply, such
// as the target.
func addEntryRules(root rule) {
	sandbox := at(root, "$defs Sandbox")
	var rules []rule
	for _, pair := range [][]string{{"mode", "schedule"}, {"mode", "idleAfter"}, {"name", "claim"}, {"name", "match"}, {"claim", "match"}} {
		rules = append(rules, rule{"not": rule{"required": pair}})
	}
	for _, name := range kinds.Names() {
		kind, _ := kinds.Find(name)
		refused := refusedBy(kind, sandboxFields)
		if kind.Takes("match") {
			inMatch := refusedBy(kind, exceptFields)
			inMatch["except"] = rule{"properties": refusedBy(kind, exceptFields)}
			refused["match"] = rule{"properties": inMatch}
		}
		rules = append(rules, rule{
			"if":   rule{"required": []string{"target"}, "properties": rule{"target": rule{"const": name}}},
			"then": rule{"properties": refused},
		})
	}
	sandbox["allOf"] = rules

}

// addSelectorRules refuses an empty selector, which would make a match select more than was meant.
func addSelectorRules(root rule) {
	selector, match := at(root, "$defs Selector"), at(root, "$defs Sandbox properties match")
	for name, property := range at(selector, "properties") {
		if strings.HasSuffix(strings.ToLower(name), "labels") {
			property.(rule)["type"], property.(rule)["minProperties"] = "object", 1
		}
	}
	selector["minProperties"], match["minProperties"] = 1, 1
	// CUE's embedding becomes a $ref, and the match and the selector would then each refuse the other's
	// fields. So copy the selector's fields instead.
	maps.Copy(at(match, "properties"), at(selector, "properties"))
	delete(match, "$ref")
}

func addValueRules(root rule) {
	sandbox := at(root, "$defs Sandbox")
	for _, name := range []string{"idleAfter", "maxAge", "deleteAfterSuspended", "shutdownTime"} {
		at(sandbox, "properties "+name)["type"] = "string" // A bare number has no unit.
	}
	at(sandbox, "properties gracePeriod")["anyOf"] = []rule{{"type": "string"}, {"const": 0}}

	for _, path := range []string{"properties schedule properties resume", "properties holdOnAlert"} {
		delete(at(sandbox, path), "type")
		at(sandbox, path)["anyOf"] = []rule{{"type": "boolean"}, inAnyCase("true", "false")}
	}

	hold := at(root, "$defs Hold")
	hold["if"] = rule{"properties": rule{"state": inAnyCase(schema.Active.String())}}
	hold["then"] = rule{"required": []string{"reason"}}
	for _, name := range []string{"reason", "actor"} {
		text := at(hold, "properties "+name)
		delete(text, "$ref")
		text["type"] = []string{"string", "number", "boolean"}
		text["pattern"] = `^[^\x00-\x1f\x7f]+\n*$` // YAML's > and | end with a line break.
	}
}

// refusedBy returns rules that forbid each of the fields that only other drivers take.
func refusedBy(kind kinds.Kind, fields []string) rule {
	refused := rule{}
	for _, name := range fields {
		if len(kinds.Takers(name)) > 0 && !kind.Takes(name) {
			refused[name] = false
		}
	}
	return refused
}
