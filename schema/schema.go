package schema

import (
	_ "embed" // for schema.cue
	"strings"

	"github.com/sandhold/sandhold/internal/base/kinds"
)

//go:embed schema.cue
var cueSchema string

// CUE returns the shape of sandhold's files as the CUE definition #File.
func CUE() string {
	names := strings.Join(kinds.Names(), `" | "`)
	return strings.Replace(cueSchema, "driver?: string", `driver?: "`+names+`"`, 1)
}
