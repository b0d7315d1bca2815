package load

import (
	"bytes"
	"context"
	"slices"

	"gopkg.in/yaml.v3"
)

// block is a line and the more deeply indented lines that follow it.
type block struct {
	line int // how many lines come before it
	text []byte
}

// salvage reads a file that does not parse as a whole, one entry at a time. So after one typo, the file's
// other sandboxes can still be held by their keys. salvage yields nothing unless the targets are intact,
// because the targets say where the sandboxes are.
func (y *yamlReader) salvage(ctx context.Context, data []byte, yield func(*node)) {
	doc, sandboxes := &node{Kind: mapping}, &node{Kind: mapping}
	for _, section := range blocks(block{text: data}) {
		head, body, _ := bytes.Cut(section.text, []byte("\n"))
		switch key := section.key(); {
		case key == "targets":
			fields, ok := y.parseBlock(section)
			if !ok {
				return
			}
			doc.Fields = append(doc.Fields, fields...)
		case key == "sandboxes" && bytes.Count(head, []byte(":")) == 1:
			sandboxes.Fields = append(sandboxes.Fields, y.entries(ctx, block{section.line + 1, body})...)
		case slices.Contains(sandboxFields, key), slices.Contains(targetFields, key), bytes.Contains(section.text, []byte("driver:")):
			return // part of an entry has lost its indentation
		}
	}
	doc.Fields = append(doc.Fields, field{Key: "sandboxes", Value: sandboxes})
	yield(doc)
}

func (y *yamlReader) entries(ctx context.Context, section block) (entries []field) {
	all := blocks(section)
	for i, entry := range all {
		if ctx.Err() != nil {
			break
		}
		// Skip a sandbox's field that has lost its indentation. Skip the entry before it too, because the
		// stray field may be that entry's name.
		if i+1 < len(all) && slices.Contains(sandboxFields, all[i+1].key()) || slices.Contains(sandboxFields, entry.key()) {
			continue
		}
		fields, _ := y.parseBlock(entry)
		entries = append(entries, fields...)
	}
	return entries
}

func (y *yamlReader) parseBlock(b block) ([]field, bool) {
	var doc yaml.Node
	if yaml.Unmarshal(b.text, &doc) != nil || len(doc.Content) == 0 {
		return nil, false
	}
	shiftLines(&doc, b.line)
	tree := y.convert(doc.Content[0], 0)
	return tree.Fields, tree.Kind == mapping
}

func shiftLines(n *yaml.Node, by int) {
	n.Line += by
	for _, child := range n.Content {
		shiftLines(child, by)
	}
}

func (b block) key() string {
	key, _, _ := bytes.Cut(b.text, []byte(":"))
	return string(bytes.TrimSpace(key))
}

// blocks splits text at each line that is indented no deeper than the first.
func blocks(of block) (found []block) {
	indent, offset, start, number := -1, 0, 0, of.line
	for line := range bytes.Lines(of.text) {
		if words := bytes.TrimSpace(line); len(words) > 0 && words[0] != '#' && line[0] != '\t' {
			depth := len(line) - len(bytes.TrimLeft(line, " "))
			if indent < 0 {
				indent = depth
			}
			if depth <= indent {
				if len(found) > maxSandboxes {
					break
				}
				found, start = append(found, block{line: number}), offset
			}
		}
		offset += len(line)
		number++
		if len(found) > 0 {
			found[len(found)-1].text = of.text[start:offset]
		}
	}
	return found
}
