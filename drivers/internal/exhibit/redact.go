package exhibit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// LeftOut is the text that replaces a value.
const LeftOut = "[left out]"

// shortestValue is the length below which a value is not searched for. Values such as "1" and "true" would
// match almost anywhere.
const shortestValue = 8

var (
	// argument is an assignment that takes up a whole argument, and so may have spaces in it.
	argument = lazily(`(?s)^((?:-e|--env=)?[A-Za-z_]\w*=).+`)
	// assignment is an assignment within a script. Its value is one shell word.
	assignment = lazily("((?:^|[\\s;&|(){`'\"=,]|\\s-e)[A-Za-z_]\\w*=)" + `(?:"(?:\\.|[^"\\])*"|'[^']*'|\$\([^)]*\)|\\.|[^\s;&|])+`)
	// manifest finds a copy of an object that has an environment, in JSON or YAML.
	manifest = lazily(`(?i)\benv(?:ironment)?\\?"?\s*:`)
)

// lazily compiles a pattern at its first use, so that commands which do not need it start faster.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// redactor takes the values of environment variables out of free text.
type redactor struct{ known *strings.Replacer }

// newRedactor takes the variables that are known, each as NAME=VALUE.
func newRedactor(environment []string) redactor {
	var variables [][]string
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		// An engine's process list puts a value of several lines on one line, so search for each line by
		// itself too.
		for _, part := range slices.Compact(append([]string{value}, strings.Split(value, "\n")...)) {
			if len(part) >= shortestValue {
				variables = append(variables, []string{part, "$" + name})
			}
		}
	}
	slices.SortStableFunc(variables, func(a, b []string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	return redactor{strings.NewReplacer(slices.Concat(variables...)...)}
}

// text removes the value of every assignment in s, and replaces each known value with $NAME.
func (r redactor) text(s string) string {
	s = r.known.Replace(s)
	if !strings.Contains(s, "=") {
		return s
	}
	s = argument().ReplaceAllString(s, "${1}\x00")
	s = assignment().ReplaceAllString(s, "${1}\x00")
	return strings.ReplaceAll(s, "=\x00", "="+LeftOut)
}

var (
	// dropped are fields that repeat the whole object, or the command that made it.
	dropped = []string{"managedfields", "createcommand", "kubectl.kubernetes.io/last-applied-configuration"}
	// freeText are the fields, at any depth, under which a user or the sandbox may write anything.
	freeText = []string{"annotations", "labels", "args", "cmd", "command", "entrypoint", "healthcheck", "health", "message", "error", "httpheaders", "logconfig", "options"}
)

func redactJSON(encoded []byte) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	document = newRedactor(takeEnvironment(document)).value(document, false)
	var redacted bytes.Buffer
	encoder := json.NewEncoder(&redacted)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(document)
	return redacted.Bytes(), err
}

// takeEnvironment returns the variables in every field named env, and leaves only their names there.
func takeEnvironment(value any) (environment []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			environment = append(environment, takeEnvironment(item)...)
		}
	case map[string]any:
		for key, field := range value {
			variables, isList := field.([]any)
			if !isList || !strings.EqualFold(key, "env") {
				environment = append(environment, takeEnvironment(field)...)
				continue
			}
			for i, variable := range variables {
				switch variable := variable.(type) {
				case string: // Docker's form.
					name, _, _ := strings.Cut(variable, "=")
					environment, variables[i] = append(environment, variable), name+"="+LeftOut
				case map[string]any: // Kubernetes' form.
					name, _ := variable["name"].(string)
					if text, has := variable["value"].(string); has {
						environment, variable["value"] = append(environment, name+"="+text), LeftOut
					}
				}
			}
		}
	}
	return environment
}

func (r redactor) value(value any, free bool) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = r.value(item, free)
		}
	case map[string]any:
		for key, field := range value {
			if name := strings.ToLower(key); slices.Contains(dropped, name) {
				delete(value, key)
			} else {
				value[key] = r.value(field, free || slices.Contains(freeText, name))
			}
		}
	case string:
		if free && manifest().MatchString(value) {
			return LeftOut
		} else if free {
			return r.text(value)
		}
	}
	return value
}
