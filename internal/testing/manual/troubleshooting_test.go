package manual_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const troubleshooting = "docs/troubleshooting.md"

var (
	// quotation is a block with one message on each line.
	quotation   = regexp.MustCompile("(?s)```text\n(.*?)\n```")
	placeholder = regexp.MustCompile(`<[a-z]+>`)
)

func TestTroubleshootingQuotesMessagesThatExist(t *testing.T) {
	texts := productStrings(t)
	blocks := quotation.FindAllStringSubmatch(read(t, troubleshooting), -1)
	if len(blocks) == 0 {
		t.Fatal("the page quotes no message")
	}
	for _, block := range blocks {
		for message := range strings.SplitSeq(block[1], "\n") {
			parts := placeholder.Split(message, -1)
			if !slices.ContainsFunc(texts, func(text string) bool { return hasInOrder(text, parts) }) {
				t.Errorf("%s quotes a message that no string in the code has: %s", troubleshooting, message)
			}
		}
	}
}

func TestTroubleshootingIsInAlphabeticalOrder(t *testing.T) {
	previous := ""
	for line := range strings.Lines(strings.ToLower(read(t, troubleshooting))) {
		if title, isEntry := strings.CutPrefix(line, "### "); isEntry {
			if title < previous {
				t.Errorf("%q belongs before %q", title, previous)
			}
			previous = title
		}
	}
}

func hasInOrder(text string, parts []string) (found bool) {
	for _, part := range parts {
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

// productStrings returns the strings in the code, apart from those of tests. Comments do not count.
func productStrings(t *testing.T) (texts []string) {
	for _, name := range filesEndingIn(t, ".go") {
		if strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "internal/testing/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if text := textOf(node); text != "" {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// textOf returns the value of a string literal. For a sum such as "a" + b + "c", it joins the literals.
func textOf(node ast.Node) string {
	switch node := node.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(node.Value) // A number gives "".
		return text
	case *ast.BinaryExpr:
		if node.Op == token.ADD {
			return textOf(node.X) + textOf(node.Y)
		}
	}
	return ""
}
