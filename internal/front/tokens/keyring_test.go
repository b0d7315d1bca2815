package tokens

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// settled returns a keyring that no longer reads the file, unless that changes.
func settled(t *testing.T, file File, secret string) *Keyring {
	keyring := file.Keyring()
	rig.Eventually(t, func() error {
		first, _ := keyring.Find(secret)
		if again, err := keyring.Find(secret); err != nil || again != first {
			return errors.Join(errors.New("it was read again"), err)
		}
		return nil
	})
	return keyring
}

func TestEveryKindOfChangeCountsAtOnce(t *testing.T) {
	for name, change := range map[string]func(File) error{
		"revoked":  func(f File) error { return f.Revoke("a") },
		"removed":  func(f File) error { return os.Remove(string(f)) },
		"unsealed": func(f File) error { return os.Chmod(string(f), 0o666) },
		"overwritten, keeping its size and time": func(f File) error {
			before, statErr := os.Stat(string(f))
			data, readErr := os.ReadFile(string(f))
			data = bytes.Replace(data, []byte(`"sha256": "`), []byte(`"sha256":"x`), 1)
			return errors.Join(statErr, readErr, os.WriteFile(string(f), data, 0o600), os.Chtimes(string(f), before.ModTime(), before.ModTime()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := newFile(t)
			secret, err := file.Create(Token{Name: "a", Scopes: []Scope{Read}})
			rig.Must(t, err)
			keyring := settled(t, file, secret)
			rig.Must(t, change(file))
			if token, err := keyring.Find(secret); err == nil {
				t.Errorf("it still finds %v", token)
			}
		})
	}
}

// Each of these files has the size of the one before, and most have its time too.
func TestChangesWithinOneTickOfTheClockCount(t *testing.T) {
	file := File(t.TempDir() + "/tokens.json")
	keyring := file.Keyring()
	for i := range 200 {
		secret := string(rune('a' + i%2))
		data, err := format([]entry{{Token{Name: "a", Scopes: []Scope{Read}}, hash(secret)}})
		rig.Must(t, errors.Join(err, os.WriteFile(string(file), data, 0o600)))
		if _, err := keyring.Find(secret); err != nil {
			t.Fatalf("after %d changes: %v", i, err)
		}
	}
}

func TestFindingATokenAllocatesLittle(t *testing.T) {
	file := newFile(t)
	secret, err := file.Create(Token{Name: "a", Scopes: []Scope{Lease}})
	rig.Must(t, err)
	keyring := settled(t, file, secret)
	if allocations := testing.AllocsPerRun(100, func() { _, _ = keyring.Find(secret) }); allocations > 2 {
		t.Errorf("%v allocations", allocations)
	}
}
