package libvirt

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
)

// libvirt hardly checks a domain's metadata and description, so it can return XML that encoding/xml refuses:
// names with newer letters or several colons, undeclared entities, and bytes that are not UTF-8. Such XML
// must not keep sandhold from seeing that domain, or the daemon's other domains.

var (
	// markup matches, in this order: CDATA, a comment, an instruction, a tag, and a named entity.
	markup = regexp.MustCompile(`(?s)<!\[CDATA\[.*?]]>|<!--.*?-->|<\?.*?\?>|<(?:"[^"]*"|'[^']*'|[^>"'])*>|&[^#;\s]+;`)
	// tagPart matches a quoted value or a name.
	tagPart = regexp.MustCompile(`"[^"]*"|'[^']*'|[^\s<>/="']+`)
	entity  = regexp.MustCompile(`&[^#;\s]+;`)
)

// tidyXML rewrites the parts that encoding/xml would refuse. It changes no name or text that libvirt or
// sandhold defines.
func tidyXML(text []byte) []byte {
	text = bytes.Map(legalCharacter, text) // It also replaces bytes that are not UTF-8.
	return []byte(markup.ReplaceAllStringFunc(string(text), func(found string) string {
		switch {
		case strings.HasPrefix(found, "<![CDATA["):
			return found
		case strings.HasPrefix(found, "<!--"), strings.HasPrefix(found, "<?"):
			return ""
		case strings.HasPrefix(found, "&"):
			return knownEntity(found)
		}
		return tagPart.ReplaceAllStringFunc(found, func(part string) string {
			if part[0] == '"' || part[0] == '\'' {
				return entity.ReplaceAllStringFunc(part, knownEntity)
			}
			return plainName(part)
		})
	}))
}

func legalCharacter(c rune) rune {
	if c < ' ' && c != '\t' && c != '\n' && c != '\r' || c == '\uFFFE' || c == '\uFFFF' {
		return '\uFFFD'
	}
	return c
}

func knownEntity(reference string) string {
	switch reference {
	case "&amp;", "&lt;", "&gt;", "&quot;", "&apos;":
		return reference
	}
	return "&amp;" + reference[1:]
}

// plainName spells out every character beyond ASCII, and every colon after the first.
func plainName(name string) string {
	var plain strings.Builder
	for i, c := range name {
		if c > '~' || c == ':' && i > strings.IndexByte(name, ':') {
			fmt.Fprintf(&plain, "_%x_", c)
		} else {
			plain.WriteRune(c)
		}
	}
	return plain.String()
}
