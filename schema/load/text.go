package load

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sandhold/sandhold/schema"
)

// Every value in YAML or JSON needs one of these characters, and takes about 300 bytes once it is parsed. So
// counting the characters limits a file's memory before it is parsed.
const (
	punctuation    = ":,-?[{"
	maxPunctuation = 3_000_000
)

// readText reads UTF-8, or the UTF-16 that a byte order mark announces.
func readText(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, errTooLarge
	}
	if text, ok := bytes.CutPrefix(data, []byte("\ufeff")); ok {
		return text, nil // Skip the decoder, which would replace an invalid byte and so hide it.
	}
	data, _, err = transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	return data, err
}

// checkText reports YAML or JSON that must not reach a parser.
func checkText(file string, data []byte, r *report) bool {
	marks := 0
	for _, mark := range []byte(punctuation) {
		marks += bytes.Count(data, []byte{mark})
	}
	if marks > maxPunctuation {
		r.unreadable(schema.Position{File: file}, "the file has too many values (over %d of the characters %s): split it", maxPunctuation, punctuation)
		return false
	}
	if offset, err := checkCharacters(data); err != nil {
		r.unreadable(schema.Position{File: file, Line: lineAt(data, offset)}, "%v", err)
		return false
	}
	return true
}

// checkCharacters finds characters that a parser would replace, or would read differently from a person who
// reviews the file. For example, languages and editors disagree about which unusual line ends close a
// comment.
func checkCharacters(data []byte) (offset int, err error) {
	for offset < len(data) {
		c, size := utf8.DecodeRune(data[offset:])
		switch {
		case c == utf8.RuneError && size == 1:
			return offset, fmt.Errorf("byte %#02x is not UTF-8: save the file as UTF-8", data[offset])
		case c == '\u2028', c == '\u2029', c == '\r' && !bytes.HasPrefix(data[offset:], []byte("\r\n")):
			return offset, fmt.Errorf("a line ends with %U: save the file with LF or CRLF line ends", c)
		case unicode.IsControl(c) && !strings.ContainsRune("\t\n\r", c):
			return offset, fmt.Errorf("%U is a control character: remove it, and save the file as UTF-8", c)
		}
		offset += size
	}
	return 0, nil
}

// pastingFault looks on and next to the line of a syntax error for leftovers of copying from a web page or a
// chat, and describes what it finds. It returns "" if there are none.
func pastingFault(data []byte, errorLine int) string {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		switch {
		case number < errorLine-1:
		case number > errorLine+1:
			return ""
		case bytes.HasPrefix(line, []byte("```")):
			return fmt.Sprintf("line %d is a Markdown fence: remove the lines that start with ```", number)
		case oddSpace.Match(line):
			return fmt.Sprintf("line %d has a no-break space where a plain space belongs: type it again", number)
		}
	}
	return ""
}

// oddSpace matches a no-break space in the indentation, or after a key.
var oddSpace = regexp.MustCompile(`^[ -]*("?[\w.-]+"?:)?\x{a0}`)

// lineAt returns the line of a byte offset.
func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
