package schema

import (
	"fmt"
	"slices"
	"strings"
)

// ClaimPrefix starts the name of a sandbox that is addressed through its
// Kubernetes SandboxClaim, as in prod/agents/claim:research.
const ClaimPrefix = "claim:"

// Address locates a sandbox without the files.
type Address struct {
	Target string
	// Name is the sandbox's name on the engine. It is NAMESPACE/NAME if the engine has namespaces.
	Name string
}

// ParseAddress reads TARGET/NAME or TARGET/NAMESPACE/NAME.
func ParseAddress(s string) (Address, error) {
	parts := strings.Split(s, "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") || checkText(s) != nil {
		return Address{}, fmt.Errorf("%q is not an address: write TARGET/NAME or TARGET/NAMESPACE/NAME", s)
	}
	return Address{Target: parts[0], Name: strings.Join(parts[1:], "/")}, nil
}

func (a Address) String() string {
	if a == (Address{}) {
		return ""
	}
	return a.Target + "/" + a.Name
}

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}
