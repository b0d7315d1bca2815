package load

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/sandhold/sandhold/schema"
)

// maxAliasValues bounds the keys and values that aliases stand for, over a whole run.
const maxAliasValues = 4_000_000

// yamlReader turns the documents of one file into trees. An alias shares its anchor's tree, and that tree's
// size is taken from the alias budget. So a file of exploding aliases is refused without being expanded.
type yamlReader struct {
	*report
	file    string
	aliases *budget
	anchors map[*yaml.Node]anchor
	size    int  // of all that has been read, with aliases expanded
	refused bool // a limit was passed
}

type anchor struct {
	tree *node
	size int
}

func parseYAML(ctx context.Context, file string, data []byte, aliases *budget, r *report, yield func(*node)) {
	y := yamlReader{report: r, file: file, aliases: aliases, anchors: map[*yaml.Node]anchor{}}
	decoder := yaml.NewDecoder(contextReader{ctx, bytes.NewReader(asVersion11(data))})
	for documents := 0; ; documents++ {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF):
			return
		case ctx.Err() != nil:
			y.unreadable(schema.Position{File: file}, "%s", context.Cause(ctx))
			return
		case err != nil:
			line, message := explainYAML(err, data)
			message = cmp.Or(pastingFault(data, line), message)
			y.unreadable(schema.Position{File: file, Line: line}, "not valid YAML: %s", message)
			if documents == 0 {
				y.salvage(ctx, data, yield)
			}
			return
		}
		tree := y.convert(doc.Content[0], 0)
		if y.refused {
			return
		}
		yield(tree)
	}
}

// versionDirective matches "%YAML 1.2" in its only valid place, which is before a line of "---".
var versionDirective = regexp.MustCompile(`(?m)^(%YAML[ \t]+1\.)2(\b.*\n(?:(?:%.*|[ \t]*(?:#.*)?\r?)\n)*---)`)

// asVersion11 relabels YAML 1.2 documents as 1.1, the only version that the library accepts. That is safe
// because the versions differ in what unquoted text means, and this package keeps all such text as it is.
func asVersion11(data []byte) []byte {
	if !bytes.Contains(data, []byte("%YAML")) {
		return data
	}
	return versionDirective.ReplaceAll(data, []byte("${1}1${2}"))
}

func (y *yamlReader) convert(in *yaml.Node, depth int) *node {
	out := &node{At: y.at(in)}
	switch {
	case y.refused:
		return out
	case depth > maxDepth:
		y.refuse(in, "values are nested more than %d deep", maxDepth)
		return out
	case in.Kind == yaml.AliasNode:
		a, ok := y.anchors[in.Alias]
		if !ok {
			y.refuse(in, "an alias refers to a value that contains it")
			return out
		}
		if y.size += a.size; !y.aliases.spend(a.size) {
			y.refuse(in, "aliases expand to more than %d values: use fewer or smaller ones", maxAliasValues)
		}
		return a.tree
	}

	before := y.size
	y.size += weight(in.Value)
	switch {
	case in.Kind == yaml.MappingNode:
		out.Kind, out.Fields = mapping, y.fields(in, depth+1)
	case in.Kind == yaml.SequenceNode:
		out.Kind, out.Items = list, make([]*node, len(in.Content))
		for i, item := range in.Content {
			out.Items[i] = y.convert(item, depth+1)
		}
	case in.ShortTag() == "!!null":
		out.Kind = null
	case in.Style == 0 && ticketNumber.MatchString(in.LineComment):
		out.Text = "YAML drops the '#' and what follows: quote the whole text, or put a space after the '#'"
	default:
		out.Kind, out.Text = scalar, in.Value
	}
	in.Content = nil // Free the parsed nodes, so that a large file is never in memory twice.
	if in.Style&yaml.TaggedStyle != 0 && !plainTag.MatchString(in.Tag) {
		*out = node{At: out.At, Text: fmt.Sprintf("the YAML tag %.40s is not supported: quote text that starts with '!'", in.Tag)}
	}
	if in.Anchor != "" {
		y.anchors[in] = anchor{out, y.size - before}
	}
	return out
}

var (
	plainTag = regexp.MustCompile(`^!!(str|int|float|bool|null|timestamp|seq|map|merge)$`)
	// ticketNumber is a comment that was meant as text, as in "reason: see #4711".
	ticketNumber = regexp.MustCompile(`^#\d`)
)

// fields returns a mapping's own fields, then those that it merges in and does not override.
func (y *yamlReader) fields(in *yaml.Node, depth int) []field {
	fields := make([]field, 0, len(in.Content)/2)
	seen := keySet{}
	var merged []*node
	for i := 0; i < len(in.Content); i += 2 {
		keyNode := in.Content[i]
		key, value := y.convert(keyNode, depth), y.convert(in.Content[i+1], depth)
		f := field{Key: key.Text, At: y.at(keyNode), Value: value}
		switch {
		case y.refused:
			return nil
		case key.Kind != scalar:
			y.errorf(f.At, "a key must be text: quote it")
		case keyNode.ShortTag() != "!!merge":
			fields = seen.add(fields, f, y.report)
		case merged != nil:
			y.errorf(f.At, "<< is given twice: write <<: [*first, *second]")
		case value.Kind == list:
			merged = value.Items
		default:
			merged = []*node{value}
		}
	}
	for _, from := range merged {
		if from.Kind != mapping {
			y.errorf(y.at(in), "<< merges a mapping, or a list of mappings")
		}
		for _, f := range from.Fields {
			if _, overridden := seen[f.Key]; !overridden {
				fields = seen.add(fields, f, y.report)
			}
		}
	}
	return fields
}

func (y *yamlReader) at(in *yaml.Node) schema.Position {
	return schema.Position{File: y.file, Line: in.Line}
}

func (y *yamlReader) refuse(in *yaml.Node, format string, args ...any) {
	y.refused = true
	y.unreadable(y.at(in), format, args...)
}

var (
	yamlError     = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
	// For these, the library counts lines from 0 and may give the start of the enclosing block.
	grammarError = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
)

// explainYAML takes a syntax error apart. The library gives its line only as text.
func explainYAML(err error, data []byte) (line int, message string) {
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return 0, err.Error()
	}
	line, _ = strconv.Atoi(parts[1]) // absent on the first line
	message = parts[2]
	if name := unknownAnchor.FindStringSubmatch(message); name != nil {
		// Do not quote the name. It may be an unquoted password in a Secret.
		return lineAt(data, max(0, bytes.Index(data, []byte("*"+name[1])))),
			"an alias has no anchor before it: define one, or quote text that starts with '*'"
	}
	switch {
	case grammarError.MatchString(message):
		return line + 1, message + ": check indentation, quotes and brackets from this line on"
	case strings.HasPrefix(message, "found incompatible YAML document"):
		return line + 1, `write "%YAML 1.2" and then a line of "---", or leave out the %YAML line`
	case strings.HasPrefix(message, "mapping values are not allowed"):
		message += `: check the indentation, and quote text that contains ": "`
	case strings.HasPrefix(message, "found character that cannot start"):
		message += ": indent with spaces, not tabs, and quote text that starts with '@', '%' or '`'"
	}
	return max(line, 1), message
}

// contextReader lets a long parse end with its context.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
