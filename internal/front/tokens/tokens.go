// Package tokens keeps the API's tokens in a file, as hashes.
//
// A secret has 130 random bits, so a plain SHA-256 cannot be searched for it.
package tokens

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const (
	formatVersion = 1
	maxTokens     = 1000
	maxFileBytes  = 1 << 20
	// prefix lets a scanner find a secret that has leaked.
	prefix = "sandhold_"
)

// Scope is one right. None implies another.
type Scope string

// The scopes.
const (
	Read    Scope = "read"
	Operate Scope = "operate"
	Hold    Scope = "hold"
	Release Scope = "release"
	Delete  Scope = "delete"
)

// Scopes returns every scope.
func Scopes() []Scope { return []Scope{Read, Operate, Hold, Release, Delete} }

// Token is all that may be shown of a token.
type Token struct {
	Name      string    `json:"name"`
	Scopes    []Scope   `json:"scopes"`
	CreatedAt time.Time `json:"createdAt"`
}

// Has reports whether the token has the scope.
func (t Token) Has(scope Scope) bool { return slices.Contains(t.Scopes, scope) }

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
	return nil
}

type entry struct {
	Token
	SHA256 string `json:"sha256"`
}

type document struct {
	FormatVersion int     `json:"formatVersion"`
	Tokens        []entry `json:"tokens"`
}

// File is the path of a file of tokens. One that does not exist has none. Every call
// reads it afresh, so a revocation counts at once.
type File string

// ErrUnknown means that no token has the secret.
var ErrUnknown = errors.New("the token is wrong, or has been revoked")

// Find returns the token with this secret, in a time that does not depend on which it is.
func (f File) Find(secret string) (Token, error) {
	entries, err := f.read()
	if err != nil {
		return Token{}, err
	}
	sought, found := []byte(hash(secret)), -1
	for i, e := range entries {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(sought, []byte(e.SHA256)), i, found)
	}
	if found < 0 {
		return Token{}, ErrUnknown
	}
	return entries[found].Token, nil
}

// List returns the tokens, oldest first.
func (f File) List() ([]Token, error) {
	entries, err := f.read()
	all := make([]Token, len(entries))
	for i, e := range entries {
		all[i] = e.Token
	}
	return all, err
}

// Create adds a token and returns its secret, which cannot be had again.
func (f File) Create(t Token) (secret string, err error) {
	if err := t.validate(); err != nil {
		return "", err
	}
	secret = prefix + rand.Text()
	return secret, f.edit(func(entries []entry) ([]entry, error) {
		switch {
		case slices.ContainsFunc(entries, func(e entry) bool { return e.Name == t.Name }):
			return nil, fmt.Errorf("%s already has a token named %s: revoke it, or choose another name", f, t.Name)
		case len(entries) >= maxTokens:
			return nil, fmt.Errorf("%s has %d tokens, which is the limit: revoke one", f, maxTokens)
		}
		return append(entries, entry{t, hash(secret)}), nil
	})
}

// Revoke removes a token. An unknown name is an error, since a typo must not look like safety.
func (f File) Revoke(name string) error {
	return f.edit(func(entries []entry) ([]entry, error) {
		kept := slices.DeleteFunc(entries, func(e entry) bool { return e.Name == name })
		if len(kept) == len(entries) {
			return nil, fmt.Errorf("%s has no token of that name: see sandhold token list", f)
		}
		return kept, nil
	})
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func (f File) read() ([]entry, error) {
	file, err := os.Open(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode().Perm()&0o002 != 0 {
		return nil, fmt.Errorf("anyone may write %s, and so grant a token: check it, then chmod it to 600", f)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	if err != nil {
		return nil, err
	}
	entries, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a file of tokens: %w", f, err)
	}
	return entries, nil
}

func parse(data []byte) ([]entry, error) {
	var doc document
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields() // One might be a restriction.
	if err := decoder.Decode(&doc); err != nil {
		return nil, err
	}
	if doc.FormatVersion != formatVersion {
		return nil, fmt.Errorf("its formatVersion is %d, and this sandhold reads %d", doc.FormatVersion, formatVersion)
	}
	for _, e := range doc.Tokens {
		if err := e.validate(); err != nil {
			return nil, err
		}
	}
	return doc.Tokens, nil
}

// edit replaces the file under a lock, so that a creation cannot undo a revocation.
func (f File) edit(change func([]entry) ([]entry, error)) error {
	path := string(f)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // A server may read it by that name.
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	entries, err := f.read()
	if err != nil {
		return err
	}
	if entries, err = change(entries); err != nil {
		return err
	}
	data, err := json.MarshalIndent(document{formatVersion, entries}, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(data, '\n'), 0o600)
}
