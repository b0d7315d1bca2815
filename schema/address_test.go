package schema_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/sandhold/sandhold/schema"
)

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]schema.Address{
		"lab/box":                    {Target: "lab", Name: "box"},
		"prod/agents/box":            {Target: "prod", Name: "agents/box"},
		"prod/agents/claim:research": {Target: "prod", Name: "agents/claim:research"},
		"libvirt/my domain":          {Target: "libvirt", Name: "my domain"},
		"":                           {},
		"box":                        {},
		"/box":                       {},
		"lab/":                       {},
		"prod//box":                  {},
		"a/b/c/d":                    {},
		"lab/box\n":                  {},
		"lab/\xff":                   {},
	} {
		if got, err := schema.ParseAddress(text); got != want || (err == nil) != (want != schema.Address{}) {
			t.Errorf("%q gives %+v and %v, want %+v", text, got, err, want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"lab/box", "prod/agents/claim:research", "a//b", "lab/\x1b[2J"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := schema.ParseAddress(text)
		shown := address.String()
		if err != nil {
			shown = err.Error()
		} else if shown != text || address.Target == "" || address.Name == "" || strings.Contains(address.Target, "/") {
			t.Errorf("%q gives %+v", text, address)
		}
		if !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) {
			t.Errorf("%q would be shown as %q", text, shown)
		}
	})
}
