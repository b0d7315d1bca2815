// Package tokens keeps the API's tokens in a file, as hashes.
//
// A secret has 130 random bits, so nobody can find it by trying secrets against its SHA-256 hash.
package tokens

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// Scope is one thing that a token may do. No scope implies another.
type Scope string

// The scopes.
const (
	Read    Scope = "read"
	Operate Scope = "operate"
	Hold    Scope = "hold"
	Release Scope = "release"
	Delete  Scope = "delete"
	Lease   Scope = "lease"
	// Evidence is separate from Read, because logs and process lists may contain secrets.
	Evidence Scope = "evidence"
)

// Scopes returns every scope.
func Scopes() []Scope { return []Scope{Read, Operate, Hold, Release, Delete, Lease, Evidence} }

// Token describes a token. It has neither the secret nor its hash, so it is safe to show.
type Token struct {
	Name      string    `json:"name"`
	Scopes    []Scope   `json:"scopes"`
	CreatedAt time.Time `json:"createdAt"`
	Limits
}

// Limits narrow a token beyond its scopes. The zero value narrows nothing.
type Limits struct {
	Target     string            `json:"target,omitempty"`
	Namespaces []string          `json:"namespaces,omitempty"`
	Match      map[string]string `json:"match,omitempty"`
	ExpiresAt  time.Time         `json:"expiresAt,omitzero"`
}

// Has reports whether the token has the scope.
func (t Token) Has(scope Scope) bool { return slices.Contains(t.Scopes, scope) }

// Bounds says which sandboxes the token's holder can see and act on.
func (l Limits) Bounds() reconcile.Bounds {
	return reconcile.Bounds{Target: l.Target, Namespaces: l.Namespaces, Labels: l.Match}
}

// Expired reports whether the token's time is up.
func (l Limits) Expired(now time.Time) bool { return !l.ExpiresAt.IsZero() && !now.Before(l.ExpiresAt) }

var validName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,62}$`)
})

func (t Token) validate() error {
	if !validName().MatchString(t.Name) {
		return fmt.Errorf("token name %.80q must be 1 to 63 of A-Z, a-z, 0-9, '.', '_', '@' and '-', and start with a letter or a digit", t.Name)
	}
	if len(t.Scopes) == 0 {
		return fmt.Errorf("token %s needs one or more of the scopes %s", t.Name, Scopes())
	}
	for _, scope := range t.Scopes {
		if !slices.Contains(Scopes(), scope) {
			return fmt.Errorf("token %s: %.80q is not one of the scopes %s", t.Name, scope, Scopes())
		}
	}
	if err := t.Limits.validate(); err != nil {
		return fmt.Errorf("token %s: %w", t.Name, err)
	}
	return nil
}

func (l Limits) validate() error {
	if strings.ContainsAny(l.Target, "/ ") || !plain(l.Target) {
		return fmt.Errorf("%.80q is not the name of a target", l.Target)
	}
	for _, namespace := range l.Namespaces {
		if namespace == "" || namespace == schema.AllNamespaces {
			return errors.New("name each namespace, or leave them all out to allow every one")
		}
		if err := partition.CheckNamespace(namespace); err != nil {
			return err
		}
	}
	for key, value := range l.Match {
		if key == "" || !plain(key) || !plain(value) {
			return fmt.Errorf("%.80q is not a label: write KEY=VALUE, with no control characters", key+"="+value)
		}
	}
	return nil
}

// plain reports whether s can be stored and shown as it is.
func plain(s string) bool { return text.Escape(s) == s }
