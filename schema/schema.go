package schema

import _ "embed" // for schema.cue

//go:embed schema.cue
var cueSchema string

// CUE returns the shape of sandhold's files as the CUE definition #File.
func CUE() string { return cueSchema }
