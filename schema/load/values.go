package load

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sandhold/sandhold/schema"
)

// maxNameBytes leaves room for a Kubernetes name, a dot and a namespace.
const maxNameBytes = 320

// anyText accepts any text, the empty one included.
func anyText(n *node) (string, error) {
	if n.Kind != scalar && n.Kind != str {
		return "", n.mismatch("one value")
	}
	return n.Text, nil
}

// word accepts text that identifies something. It refuses invisible characters, so that the text is what it
// looks like.
func word(n *node) (string, error) {
	s, err := anyText(n)
	if err != nil {
		return "", err
	}
	return s, checkWord(s)
}

func checkWord(s string) error {
	switch {
	case s == "":
		return errors.New("is empty: give it a value, or remove it")
	case !utf8.ValidString(s), strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) }):
		return errors.New("contains a line break or an invisible character: remove that")
	case strings.TrimSpace(s) != s:
		return errors.New("starts or ends with a space: remove that")
	}
	return nil
}

// name accepts what can be one part of an address.
func name(n *node) (string, error) {
	s, err := anyText(n)
	if err != nil {
		return "", err
	}
	return s, checkName(s)
}

func checkName(s string) error {
	switch {
	case len(s) > maxNameBytes:
		return fmt.Errorf("is %d bytes long; the limit is %d", len(s), maxNameBytes)
	case strings.Contains(s, "/"):
		return errors.New("contains '/', which separates the parts of an address: give target, namespace and name separately")
	}
	return checkWord(s)
}

// checkKey checks the key of a sandbox or the name of a target, which are typed as arguments.
func checkKey(s string) error {
	if strings.HasPrefix(s, "-") {
		return errors.New("starts with '-', as a flag does: choose another")
	}
	return checkName(s)
}

var (
	kubernetesName      = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)
	kubernetesNamespace = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)
)

func checkKubernetesName(s string, syntax *regexp.Regexp) error {
	switch {
	case strings.Contains(s, "${"):
		return fmt.Errorf("%.80q is not expanded: substitute it first, and pipe the result to -f -", s)
	case !syntax.MatchString(s):
		return fmt.Errorf("%.80q is not a name that Kubernetes allows: use a-z, 0-9 and '-'", s)
	}
	return nil
}

func objectName(n *node) (string, error) {
	s, err := name(n)
	if err != nil {
		return "", err
	}
	return s, checkKubernetesName(s, kubernetesName)
}

func namespace(n *node) (string, error) {
	s, err := name(n)
	if err != nil {
		return "", err
	}
	return s, checkKubernetesName(s, kubernetesNamespace)
}

// namespaces accepts one namespace, or all of them.
func namespaces(n *node) (string, error) {
	if s, err := anyText(n); err == nil && s == schema.AllNamespaces {
		return s, nil
	}
	return namespace(n)
}

// truth accepts true and false, and not the yes and no of older YAML.
func truth(n *node) (bool, error) {
	if n.Kind == str {
		return false, errors.New("is text: write true or false, without quotes")
	}
	if n.Kind == boolean {
		return n.Text == "true", nil
	}
	s, err := oneOf(n, "true", "false")
	return s == "true", err
}

// oneOf accepts the values of an enum, outside CUE in any letter case.
func oneOf[T ~string](n *node, values ...T) (T, error) {
	s, err := anyText(n)
	if err != nil {
		return "", err
	}
	for _, value := range values {
		if s == string(value) || n.Kind == scalar && strings.EqualFold(s, string(value)) {
			return value, nil
		}
	}
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	err = fmt.Errorf("%.80q is not one of %s", s, strings.Join(names, ", "))
	if likely := closest(s, slices.Values(names)); likely != "" {
		err = fmt.Errorf("%w: did you mean %q?", err, likely)
	}
	return "", err
}

func mode(n *node) (schema.Mode, error) {
	if n.Kind == scalar && strings.EqualFold(n.Text, "Stopped") {
		return schema.ModeSuspended, nil
	}
	return oneOf(n, schema.ModeRunning, schema.ModeSuspended)
}

func shutdownPolicy(n *node) (schema.ShutdownPolicy, error) {
	return oneOf(n, schema.Retain, schema.Delete)
}

// listOf accepts a list that is not empty.
func listOf[T any](n *node, example string, parse func(*node) (T, error)) ([]T, error) {
	if n.Kind != list {
		return nil, n.mismatch("a list such as " + example)
	}
	if len(n.Items) == 0 {
		return nil, fmt.Errorf("is empty: write a list such as %s", example)
	}
	values := make([]T, len(n.Items))
	for i, item := range n.Items {
		var err error
		if values[i], err = parse(item); err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return values, nil
}

func command(n *node) ([]string, error) {
	words, err := listOf(n, `["sh", "-c", "make serve"]`, anyText)
	switch {
	case err != nil:
		return nil, err
	case words[0] == "":
		return nil, errors.New("the program's name is empty")
	case slices.ContainsFunc(words, func(w string) bool { return strings.Contains(w, "\x00") }):
		return nil, errors.New("contains a NUL character, which no program can be given")
	}
	return words, nil
}

// checkLabelKey refuses a key that a selector could not name.
func checkLabelKey(s string) error {
	if strings.ContainsAny(s, " =,!") {
		return errors.New(`a label's key has no space, '=', ',' or '!': write "key: value"`)
	}
	return checkWord(s)
}
