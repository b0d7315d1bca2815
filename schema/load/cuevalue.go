package load

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/token"

	"github.com/sandhold/sandhold/schema"
)

// maxCUEValues bounds the keys and values that CUE hands to the decoder.
const maxCUEValues = 4_000_000

// cueResult is the result of evaluating a [cueJob].
type cueResult struct {
	Trees   []*node
	Errors  []schema.FileError
	Dropped int
	Partial bool
}

// evaluate may take any amount of time and memory. See [cueJob.run].
func (j *cueJob) evaluate() (result cueResult, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the evaluator failed: %v", p)
		}
	}()
	c := cueReader{dir: j.Dir, values: maxCUEValues, files: map[*token.File]string{}}
	for _, inst := range j.instances(&c.report) {
		if tree := c.read(inst); tree != nil {
			result.Trees = append(result.Trees, tree)
		}
	}
	if c.values < 0 {
		return cueResult{}, fmt.Errorf("it comes to more than %d values", maxCUEValues)
	}
	result.Errors, result.Dropped, result.Partial = c.errs, c.dropped, c.partial
	return result, nil
}

// cueReader turns instances into trees.
type cueReader struct {
	report
	dir    workingDir
	inst   cueInstance
	values budget
	files  map[*token.File]string
}

func (c *cueReader) read(inst cueInstance) *node {
	c.inst = inst
	at := schema.Position{File: c.dir.show(inst.first)}
	if inst.Err != nil {
		c.explain(inst.Err, at)
		return nil
	}
	value := cuecontext.New().BuildInstance(inst.Instance)
	if !inst.imported {
		return c.concrete(value, at)
	}
	tree := &node{Kind: mapping, At: at}
	for _, key := range fileFields {
		if v := value.LookupPath(cue.MakePath(cue.Str(key))); v.Exists() {
			tree.Fields = append(tree.Fields, field{Key: key, At: at, Value: c.concrete(v, at)})
		}
	}
	return tree
}

func (c *cueReader) concrete(v cue.Value, at schema.Position) *node {
	if err := v.Validate(cue.Concrete(true)); err != nil {
		c.explain(err, at)
	}
	return c.convert(v, at, 0)
}

func (c *cueReader) convert(v cue.Value, parent schema.Position, depth int) *node {
	n := &node{At: cmp.Or(c.position(v.Pos()), parent)}
	if depth > maxDepth {
		c.unreadable(n.At, "values are nested more than %d deep", maxDepth)
		return n
	}
	if !c.values.spend(1) {
		return n
	}
	v, _ = v.Default()
	switch kind := v.Kind(); kind {
	case cue.NullKind:
		n.Kind = null
	case cue.StringKind:
		n.Kind = str
		n.Text, _ = v.String() // cannot fail for this kind
		c.values.spend(weight(n.Text) - 1)
	case cue.BoolKind:
		n.Kind, n.Text = boolean, fmt.Sprint(v)
	case cue.ListKind:
		n.Kind = list
		for items, _ := v.List(); c.values >= 0 && items.Next(); {
			n.Items = append(n.Items, c.convert(items.Value(), n.At, depth+1))
		}
		// Use the first item's position. CUE's position for the list would be in a schema that constrains it.
		if len(n.Items) > 0 {
			n.At = n.Items[0].At
		}
	case cue.StructKind, cue.BottomKind: // A struct with an error inside may have valid fields too.
		fields, err := v.Fields()
		for err == nil && fields.Next() {
			key := fields.Selector().Unquoted()
			if !c.values.spend(weight(key)) {
				break
			}
			value := c.convert(fields.Value(), n.At, depth+1)
			n.Fields = append(n.Fields, field{Key: key, At: value.At, Value: value})
		}
		if kind == cue.StructKind || len(n.Fields) > 0 {
			n.Kind = mapping
		} else if !c.partial {
			c.unreadable(n.At, "%s has no concrete value", v.Path())
		}
	default:
		n.Text = fmt.Sprintf("found a value of type %s: quote it", kind)
	}
	return n
}

// explain reports each of CUE's errors at its first position, and names its other positions in the message.
func (c *cueReader) explain(err error, fallback schema.Position) {
	for _, e := range cueerrors.Errors(err) {
		var places []schema.Position
		for _, pos := range cueerrors.Positions(e) {
			if at := c.position(pos); at.File != "" && len(places) < 4 && !slices.Contains(places, at) {
				places = append(places, at)
			}
		}
		if len(places) == 0 {
			places = append(places, fallback)
		}
		var message strings.Builder
		message.WriteString(cueerrors.String(e))
		for _, at := range places[1:] {
			fmt.Fprintf(&message, "; see %s", at)
		}
		c.unreadable(places[0], "%s", message.String())
	}
}

// position returns the zero Position for a value that is not in a CUE source file, such as embedded data.
func (c *cueReader) position(pos token.Pos) schema.Position {
	if !pos.IsValid() || !path.IsAbs(pos.Filename()) {
		return schema.Position{}
	}
	file, ok := c.files[pos.File()]
	if !ok {
		file = c.dir.show(c.inst.path(pos.Filename()))
		c.files[pos.File()] = file
	}
	return schema.Position{File: file, Line: pos.Line()}
}
