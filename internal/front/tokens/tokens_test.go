package tokens

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

func newFile(t *testing.T) File { return File(filepath.Join(t.TempDir(), "new", "tokens.json")) }

func TestOnlyTheSecretFindsItsToken(t *testing.T) {
	file := newFile(t)
	secrets := map[string]string{}
	for _, scope := range Scopes() {
		secret, err := file.Create(Token{Name: string(scope), Scopes: []Scope{scope}})
		rig.Must(t, err)
		secrets[string(scope)] = secret
	}
	stored, err := os.ReadFile(string(file))
	rig.Must(t, err)
	for name, secret := range secrets {
		if token, err := file.Keyring().Find(secret); err != nil || token.Name != name || !token.Has(Scope(name)) {
			t.Errorf("%s: got %v, %v", name, token, err)
		}
		if strings.Contains(string(stored), strings.TrimPrefix(secret, prefix)) {
			t.Errorf("the file has the secret of %s", name)
		}
		for _, wrong := range []string{"", name, hash(secret), secret + "x", strings.ToLower(secret)} {
			if _, err := file.Keyring().Find(wrong); !errors.Is(err, ErrUnknown) {
				t.Errorf("%q: got %v", wrong, err)
			}
		}
	}
	if info, err := os.Stat(string(file)); err != nil || info.Mode() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
}

func TestConcurrentEditsAllCount(t *testing.T) {
	file := newFile(t)
	var editors sync.WaitGroup
	for i := range 16 {
		editors.Go(func() {
			name := fmt.Sprint("t", i)
			_, err := file.Create(Token{Name: name, Scopes: []Scope{Read}})
			if i%2 == 0 {
				err = errors.Join(err, file.Revoke(name))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	editors.Wait()
	if all, err := file.List(); len(all) != 8 || err != nil {
		t.Errorf("got %v, %v", all, err)
	}
}

func TestARevocationThroughALinkReachesTheFile(t *testing.T) {
	file, link := newFile(t), filepath.Join(t.TempDir(), "link")
	secret, err := file.Create(Token{Name: "a", Scopes: []Scope{Read}})
	rig.Must(t, errors.Join(err, os.Symlink(string(file), link), File(link).Revoke("a")))
	if _, err := file.Keyring().Find(secret); !errors.Is(err, ErrUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestAFileInDoubtIsNeitherTrustedNorOverwritten(t *testing.T) {
	entry := `{"formatVersion": 1, "tokens": [{"name": "a", "sha256": "` + hash("secret") + `", %s}]}`
	for want, content := range map[string]string{
		"not a file of tokens": "sandboxes: {}",
		"formatVersion is 2":   `{"formatVersion": 2}`,
		"unknown field":        fmt.Sprintf(entry, `"scopes": ["read"], "expiresAt": "2020-01-01"`),
		`"sources"`:            `{"formatVersion": 1, "tokens": [{"name": "a", "scopes": ["read"], "sha256": "{\"sources\": []}"}]}`,
		"not one of the":       fmt.Sprintf(entry, `"scopes": ["admin"]`),
		"anyone may write":     fmt.Sprintf(entry, `"scopes": ["read"]`),
	} {
		file := File(filepath.Join(t.TempDir(), "tokens.json"))
		rig.Must(t, os.WriteFile(string(file), []byte(content), 0o600))
		if want == "anyone may write" {
			rig.Must(t, os.Chmod(string(file), 0o666))
		}
		_, found := file.Keyring().Find("secret")
		_, created := file.Create(Token{Name: "b", Scopes: []Scope{Read}})
		for _, err := range []error{found, created, file.Revoke("a")} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestAFullFileCanBeReadAndTakesNoMore(t *testing.T) {
	file := newFile(t)
	rig.Must(t, file.edit(func(entries []entry) ([]entry, error) {
		for i := range maxTokens {
			entries = append(entries, entry{Token{Name: fmt.Sprintf("%063d", i), Scopes: Scopes()}, hash(fmt.Sprint(i))})
		}
		return entries, nil
	}))
	if _, err := file.Create(Token{Name: "more", Scopes: Scopes()}); err == nil || !strings.Contains(err.Error(), "the limit") {
		t.Errorf("got %v", err)
	}
}

func TestAFileThatCouldNotBeReadIsNotWritten(t *testing.T) {
	file := newFile(t)
	_, err := file.Create(Token{Name: "a", Scopes: Scopes(), Limits: Limits{Match: map[string]string{"k": strings.Repeat("v", maxFileBytes)}}})
	if all, unread := file.List(); err == nil || !strings.Contains(err.Error(), "the limit") || len(all) > 0 || unread != nil {
		t.Errorf("got %v, and then %v, %v", err, all, unread)
	}
}

func TestTheFirstReleaseFindsNoHashForANewerToken(t *testing.T) {
	for _, token := range []Token{
		{Scopes: []Scope{Hold}},
		{Scopes: []Scope{Lease}},
		{Scopes: []Scope{Hold, Lease}},
		{Scopes: []Scope{Evidence}},
		{Scopes: []Scope{Hold}, Limits: Limits{Target: "prod"}},
		{Scopes: []Scope{Hold}, Limits: Limits{Namespaces: []string{"a", "b"}}},
		{Scopes: []Scope{Hold}, Limits: Limits{Match: map[string]string{"team": `"ml"`}}},
		{Scopes: []Scope{Hold}, Limits: Limits{ExpiresAt: time.Unix(1, 0).UTC()}},
	} {
		token.Name = "a"
		file := newFile(t)
		secret, err := file.Create(token)
		rig.Must(t, err)
		found, err := file.Keyring().Find(secret)
		rig.Must(t, err)
		if diff := cmp.Diff(token, *found); diff != "" {
			t.Error(diff)
		}
		data, err := os.ReadFile(string(file))
		var doc document
		rig.Must(t, errors.Join(err, decode(data, &doc)))
		stored, old := doc.Tokens[0], cmp.Equal(token, Token{Name: "a", Scopes: []Scope{Hold}})
		if (stored.SHA256 == hash(secret)) != old || len(stored.Scopes) == 0 || slices.Contains(stored.Scopes, Lease) || slices.Contains(stored.Scopes, Evidence) {
			t.Errorf("%+v is stored as %+v", token, stored)
		}
	}
}
