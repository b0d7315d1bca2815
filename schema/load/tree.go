package load

import (
	"errors"
	"fmt"

	"github.com/sandhold/sandhold/schema"
)

// node is a value from any of the languages. Its fields are exported so that the CUE worker can send it back.
type node struct {
	Kind   kind
	At     schema.Position
	Text   string
	Items  []*node
	Fields []field
}

// field is one entry of a mapping.
type field struct {
	Key   string
	At    schema.Position
	Value *node
	// Repeat is set when an earlier field has the same key.
	Repeat bool
}

type kind uint8

const (
	faulty  kind = iota // Text says what is wrong, unless that is reported already
	null                // no value
	scalar              // from YAML or JSON, spelled as written whatever its type
	str                 // from CUE, whose enums must be spelled exactly
	boolean             // from CUE; Text is true or false
	list                // see Items
	mapping             // see Fields
)

func (n *node) get(key string) (field, bool) {
	for _, f := range n.Fields {
		if f.Key == key {
			return f, true
		}
	}
	return field{}, false
}

// mismatch returns an error that says that n is not what was wanted. It never quotes n, which may be a
// secret.
func (n *node) mismatch(want string) error {
	switch n.Kind {
	case faulty:
		if n.Text == "" {
			return errReported
		}
		return errors.New(n.Text)
	case null:
		return fmt.Errorf("is blank or null: write %s, or remove it", want)
	case list:
		return fmt.Errorf("expected %s, found a list", want)
	case mapping:
		return fmt.Errorf("expected %s, found a mapping", want)
	case boolean:
		return errors.New("found a value of type bool: quote it")
	default:
		return fmt.Errorf("expected %s, found text", want)
	}
}

// keySet holds the index of each field of one mapping.
type keySet map[string]int

// add appends f to fields. A repeated key is reported, but is still appended. The decoder then joins the two
// values as it would across files, and uses neither where they differ.
func (s keySet) add(fields []field, f field, r *report) []field {
	if i, ok := s[f.Key]; ok {
		r.errorf(f.At, "%.80q is already given on line %d: keep one", f.Key, fields[i].At.Line)
		f.Repeat = true
	}
	s[f.Key] = len(fields)
	return append(fields, f)
}

// budget is how many more values a short file may expand to.
type budget int

// weight is what one value or key costs: long text counts as many.
func weight(text string) int { return 1 + len(text)/64 }

func (b *budget) spend(n int) bool {
	*b -= budget(n)
	return *b >= 0
}
