package load

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"cuelang.org/go/cue/ast"
	cueformat "cuelang.org/go/cue/format"
	"cuelang.org/go/cue/token"
	"golang.org/x/text/unicode/norm"
	"gopkg.in/yaml.v3"

	"github.com/sandhold/sandhold/internal/base/duration"
	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/schema"
)

// Format is a language that [Encode] writes.
type Format string

// The formats.
const (
	YAML Format = "yaml"
	CUE  Format = "cue"
)

// Encode writes desired as the text of one file, which loads as the same value. It omits fields that are
// empty or have their default. So a sandbox with only a key and holds gives a file that adds those holds to
// an existing entry. For a hold, Encode writes the reason, the actor and the stage.
func Encode(format Format, desired schema.Desired) ([]byte, error) {
	file, targets, sandboxes := newMapping(), newMapping(), newMapping()
	for _, key := range slices.Sorted(maps.Keys(desired.Targets)) {
		if err := checkKey(key); err != nil {
			return nil, fmt.Errorf("the target name %q %w", key, err)
		}
		targets.put(key, targetTree(key, desired.Targets[key]))
	}
	for _, s := range desired.Sandboxes {
		if err := checkKey(s.Key); err != nil {
			return nil, fmt.Errorf("the key %q %w", s.Key, err)
		}
		target, _ := desired.Target(s.Address.Target)
		sandboxes.put(s.Key, sandboxTree(s, target))
	}
	file.putIfAny("targets", targets)
	file.put("sandboxes", sandboxes)
	if err := file.checkWritable(format); err != nil {
		return nil, err
	}

	switch format {
	case YAML:
		var out bytes.Buffer
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		if err := encoder.Encode(file.yaml()); err != nil {
			return nil, err
		}
		err := encoder.Close()
		return out.Bytes(), err
	case CUE:
		return cueformat.Node(&ast.File{Decls: file.cueFields()})
	}
	return nil, fmt.Errorf("unknown format %q: use yaml or cue", format)
}

func targetTree(key string, t schema.Target) *node {
	n := newMapping()
	if string(t.Driver) != key {
		n.putText("driver", string(t.Driver))
	}
	n.putText("host", t.Host)
	n.putText("context", t.Context)
	n.putText("namespace", t.Namespace)
	return n
}

func sandboxTree(s schema.Sandbox, target schema.Target) *node {
	n := newMapping()
	n.putText("target", s.Address.Target)
	namespace, name, ok := strings.Cut(s.Address.Name, "/")
	if !ok {
		namespace, name = "", s.Address.Name
	}
	if s.Match != nil {
		namespace = s.Match.Namespace
	}
	if namespace != target.Namespace {
		n.putText("namespace", namespace)
	}
	kind, _ := kinds.Find(target.Driver)
	if claim, ok := strings.CutPrefix(name, schema.ClaimPrefix); ok && (target.Driver == "" || kind.Takes("claim")) {
		n.putText("claim", claim)
	} else if name != s.Key {
		n.putText("name", name)
	}
	if s.Match != nil {
		n.put("match", matchTree(*s.Match))
	}
	n.putIfAny("command", listTree(s.Command, func(word string) string { return word }))
	n.putText("workdir", s.Workdir)
	n.putText("mode", string(s.Mode))
	if s.Schedule != nil {
		schedule := newMapping()
		schedule.putText("timeZone", s.Schedule.TimeZone.String())
		schedule.put("running", listTree(s.Schedule.Running, schema.Window.String))
		if s.Schedule.SuspendOnly {
			schedule.put("resume", &node{Kind: boolean, Text: "false"})
		}
		n.put("schedule", schedule)
	}
	n.putLifetime("idleAfter", s.IdleAfter)
	if s.GracePeriod != nil {
		n.putText("gracePeriod", s.GracePeriod.String())
	}
	if !s.ShutdownTime.IsZero() {
		n.putText("shutdownTime", s.ShutdownTime.UTC().Format(time.RFC3339))
	}
	n.putLifetime("maxAge", s.MaxAge)
	n.putText("shutdownPolicy", string(s.ShutdownPolicy))
	n.putLifetime("deleteAfterSuspended", s.DeleteAfterSuspended)
	if s.HoldOnAlert {
		n.put("holdOnAlert", &node{Kind: boolean, Text: "true"})
	}
	n.putIfAny("labels", labelsTree(s.Labels))
	n.putIfAny("holds", holdsTree(s.Holds))
	return n
}

func matchTree(m schema.Match) *node {
	n := newMapping()
	n.putIfAny("labels", labelsTree(m.Labels))
	n.putIfAny("claimLabels", labelsTree(m.ClaimLabels))
	n.putIfAny("podLabels", labelsTree(m.PodLabels))
	n.putIfAny("namespaceLabels", labelsTree(m.NamespaceLabels))
	n.putText("image", m.Image)
	if m.Except != nil {
		n.put("except", matchTree(*m.Except))
	}
	return n
}

func holdsTree(holds []schema.DeclaredHold) *node {
	n := newMapping()
	for _, h := range holds {
		hold := newMapping()
		hold.putText("reason", h.Reason)
		hold.putText("actor", h.Actor)
		if h.State != schema.Active {
			hold.putText("state", h.State.String())
		}
		n.put(h.ID, hold)
	}
	return n
}

func labelsTree(labels map[string]string) *node {
	n := newMapping()
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		n.put(key, &node{Kind: str, Text: labels[key]})
	}
	return n
}

func listTree[T any](items []T, text func(T) string) *node {
	n := &node{Kind: list}
	for _, item := range items {
		n.Items = append(n.Items, &node{Kind: str, Text: text(item)})
	}
	return n
}

func newMapping() *node { return &node{Kind: mapping} }

func (n *node) put(key string, value *node) {
	n.Fields = append(n.Fields, field{Key: key, Value: value})
}

func (n *node) putText(key, text string) { n.putIfAny(key, &node{Kind: str, Text: text}) }

func (n *node) putLifetime(key string, span time.Duration) {
	if span != 0 {
		n.putText(key, duration.Format(span))
	}
}

func (n *node) putIfAny(key string, value *node) {
	if value.Text != "" || len(value.Items) > 0 || len(value.Fields) > 0 {
		n.put(key, value)
	}
}

// checkWritable fails if the format cannot store some text unchanged.
func (n *node) checkWritable(format Format) (err error) {
	if !utf8.ValidString(n.Text) {
		return fmt.Errorf("%q is not valid UTF-8, which a file must be", n.Text)
	}
	for _, item := range n.Items {
		err = cmp.Or(err, item.checkWritable(format))
	}
	for _, f := range n.Fields {
		if format == CUE && !norm.NFC.IsNormalString(f.Key) {
			return fmt.Errorf("CUE would compose the accents of the key %+q: use YAML", f.Key)
		}
		err = cmp.Or(err, (&node{Text: f.Key}).checkWritable(format), f.Value.checkWritable(format))
	}
	return err
}

var (
	// plainYAML matches text that the library may quote as it likes. All other text is put in double quotes.
	plainYAML = regexp.MustCompile(`^[\w./-][\w ./:@+-]*$`)
	// oldBoolean matches words that sandhold reads as text, but that other YAML tools may read as booleans.
	oldBoolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
)

func (n *node) yaml() *yaml.Node {
	switch n.Kind {
	case mapping:
		out := &yaml.Node{Kind: yaml.MappingNode}
		for _, f := range n.Fields {
			out.Content = append(out.Content, yamlText(f.Key), f.Value.yaml())
		}
		return out
	case list:
		out := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, item := range n.Items {
			out.Content = append(out.Content, item.yaml())
		}
		return out
	case boolean:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: n.Text}
	default:
		return yamlText(n.Text)
	}
}

func yamlText(s string) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	if !plainYAML.MatchString(s) || oldBoolean.MatchString(s) {
		out.Style = yaml.DoubleQuotedStyle
	}
	return out
}

func (n *node) cue() ast.Expr {
	switch n.Kind {
	case mapping:
		return &ast.StructLit{Lbrace: token.Blank.Pos(), Elts: n.cueFields()}
	case list:
		out := ast.NewList()
		for _, item := range n.Items {
			out.Elts = append(out.Elts, item.cue())
		}
		return out
	case boolean:
		return ast.NewBool(n.Text == "true")
	default:
		return ast.NewString(n.Text)
	}
}

func (n *node) cueFields() (decls []ast.Decl) {
	for _, f := range n.Fields {
		decl := &ast.Field{Label: ast.NewStringLabel(f.Key), Value: f.Value.cue()}
		ast.SetRelPos(decl, token.Newline)
		decls = append(decls, decl)
	}
	return decls
}
