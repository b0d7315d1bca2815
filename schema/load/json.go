package load

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"

	"github.com/sandhold/sandhold/schema"
)

// isJSON reports whether to use the JSON parser. The YAML parser would refuse some of JSON's escapes.
func isJSON(file string, data []byte) bool {
	return filepath.Ext(file) == ".json" || json.Valid(data)
}

type jsonReader struct {
	*report
	decoder *json.Decoder
	data    []byte
	offset  int             // how much of data is counted in at
	at      schema.Position // of the last token
}

func parseJSON(file string, data []byte, r *report, yield func(*node)) {
	j := jsonReader{report: r, decoder: json.NewDecoder(bytes.NewReader(data)), data: data, at: schema.Position{File: file, Line: 1}}
	j.decoder.UseNumber()
	for len(bytes.TrimSpace(data[j.offset:])) > 0 {
		tree, err := j.value(0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			r.unreadable(j.at, "not valid JSON: %s", explainJSON(err, data, j.offset))
			return
		}
		yield(tree)
	}
}

var (
	trailingComma = regexp.MustCompile(`^\s*,\s*[]}]`)
	jsonComment   = regexp.MustCompile(`^[\s,:]*(//|/\*|#)`)
)

// explainJSON names the common causes of a syntax error after the token that ends at offset.
func explainJSON(err error, data []byte, offset int) string {
	// The decoder may have passed a comma before it failed.
	rest := data[len(bytes.TrimRight(data[:offset], ", \t\r\n")):]
	switch {
	case trailingComma.Match(rest):
		return "a comma follows the last item: remove it"
	case jsonComment.Match(rest):
		return "JSON has no comments: remove this one, or write the file in YAML"
	}
	return cmp.Or(pastingFault(data, lineAt(data, offset)), err.Error())
}

func (j *jsonReader) token() (json.Token, error) {
	token, err := j.decoder.Token()
	offset := int(j.decoder.InputOffset())
	j.at.Line += bytes.Count(j.data[j.offset:offset], []byte("\n"))
	j.offset = offset
	return token, err
}

func (j *jsonReader) value(depth int) (*node, error) {
	token, err := j.token()
	switch {
	case err != nil:
		return nil, err
	case depth > maxDepth:
		return nil, fmt.Errorf("values are nested more than %d deep", maxDepth)
	case token == nil:
		return &node{Kind: null, At: j.at}, nil
	case token == json.Delim('['):
		return j.array(depth + 1)
	case token == json.Delim('{'):
		return j.object(depth + 1)
	}
	return &node{Kind: scalar, At: j.at, Text: fmt.Sprint(token)}, nil
}

func (j *jsonReader) array(depth int) (*node, error) {
	n := &node{Kind: list, At: j.at}
	for j.decoder.More() {
		item, err := j.value(depth)
		if err != nil {
			return nil, err
		}
		n.Items = append(n.Items, item)
	}
	_, err := j.token()
	return n, err
}

func (j *jsonReader) object(depth int) (*node, error) {
	n, seen := &node{Kind: mapping, At: j.at}, keySet{}
	for j.decoder.More() {
		key, err := j.token()
		if err != nil {
			return nil, err
		}
		f := field{Key: fmt.Sprint(key), At: j.at}
		if f.Value, err = j.value(depth); err != nil {
			return nil, err
		}
		n.Fields = seen.add(n.Fields, f, j.report)
	}
	_, err := j.token()
	return n, err
}
