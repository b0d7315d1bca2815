package tokens

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const (
	maxTokens    = 1000
	maxFileBytes = 1 << 20
	// prefix lets a scanner find a secret that has leaked.
	prefix = "sandhold_"
)

// File is the path of a file of tokens. A missing file counts as having no tokens. Reading takes no lock and
// writes nothing, so the file may be on a read-only volume.
type File string

// List returns the tokens, oldest first.
func (f File) List() ([]Token, error) {
	entries, err := f.read()
	all := make([]Token, len(entries))
	for i, e := range entries {
		all[i] = e.Token
	}
	return all, err
}

// Create adds a token and returns its secret. The secret is not stored, so it cannot be shown again.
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
		return nil, fmt.Errorf("anyone may write %s, so anyone could add a token: check its tokens, then chmod it to 600", f)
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

// edit replaces the file under a lock, so that a creation cannot undo a revocation.
func (f File) edit(change func([]entry) ([]entry, error)) error {
	path := string(f)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // Replace the link's target, because a server may be reading that path.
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
	data, err := format(entries)
	if err != nil {
		return err
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("%s would have more than %d bytes, which is the limit: revoke a token", f, maxFileBytes)
	}
	return renameio.WriteFile(path, data, 0o600)
}
