package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestOnlyAbsentDefaultsAreErrNoFiles(t *testing.T) {
	dir := t.TempDir()
	if err := Files(t.Context(), Options{Dir: dir}).Err; !errors.Is(err, ErrNoFiles) {
		t.Errorf("with no files: %v", err)
	}
	if err := Files(t.Context(), Options{Dir: dir, Paths: []string{"sandboxes.yaml"}}).Err; err == nil || errors.Is(err, ErrNoFiles) {
		t.Errorf("with a named file: %v", err)
	}
	write(t, dir, "sandboxes.yaml", "-> gone")
	if err := Files(t.Context(), Options{Dir: dir}).Err; err == nil || errors.Is(err, ErrNoFiles) {
		t.Errorf("with a dangling link: %v", err)
	}
}

func TestEncodingsAndLineEndsChangeNothing(t *testing.T) {
	for name, text := range map[string]string{
		"f.yaml": "sandboxes:\n  a:\n    target: docker\n    name: café\n",
		"f.json": "{\"sandboxes\": {\n\"a\": {\"target\": \"docker\",\n\"name\": \"café\"}}}\n",
		"f.cue":  "package fleet\nsandboxes: a: {\ntarget: \"docker\"\nname: \"café\"\n}\n",
	} {
		for _, e := range []encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		} {
			saved, err := e.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			must(t, err)
			if got, want := describe(t, loadFile(t, name, saved)), name+":2: a = docker/café\n"; got != want {
				t.Errorf("%v: got %q, want %q", e, got, want)
			}
		}
		for _, end := range []string{"\r", "\u2028"} {
			wantError(t, loadFile(t, name, strings.ReplaceAll(text, "\n", end)), "save the file with LF or CRLF")
		}
		wantError(t, loadFile(t, strings.ToUpper(name), text), "in lower case")
		for _, mark := range []string{"", "\ufeff"} {
			wantError(t, loadFile(t, name, mark+strings.Replace(text, "é", "\xe9", 1)), "UTF-8")
		}
	}
}

func TestRootsCoverAbsentDefaultsLinksAndModules(t *testing.T) {
	dir := t.TempDir()
	check := func(opts Options, want ...string) {
		t.Helper()
		for i := range want {
			want[i] = filepath.Join(dir, want[i])
		}
		if diff := cmp.Diff(want, Roots(opts)); diff != "" {
			t.Error(diff)
		}
	}
	check(Options{Dir: dir}, "sandboxes", "sandboxes.cue", "sandboxes.json", "sandboxes.yaml", "sandboxes.yml")
	write(t, dir, "m/cue.mod/module.cue", "")
	write(t, dir, "m/fleet/a.cue", "")
	check(Options{Dir: dir, Paths: []string{"m/fleet", "-", "later.yaml"}}, "later.yaml", "m", "m/fleet")
	// A ConfigMap changes by a swap of ..data, which touches neither the link nor its file.
	write(t, dir, "mount/..1/a.yaml", "")
	write(t, dir, "mount/..data", "-> ..1")
	write(t, dir, "mount/a.yaml", "-> ..data/a.yaml")
	check(Options{Dir: dir, Paths: []string{"mount/a.yaml"}}, "mount", "mount/a.yaml")
}

func TestAPipeInAFolderIsNotOpened(t *testing.T) {
	dir := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(dir, "sandboxes.yaml"), 0o600))
	wantError(t, Files(t.Context(), Options{Dir: dir}), "not a regular file")
}

func TestProcessSubstitutionIsRead(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	_, err = w.WriteString("sandboxes: {a: {target: docker}}")
	must(t, errors.Join(err, w.Close()))
	path := fmt.Sprint("/dev/fd/", r.Fd())
	if got, want := describe(t, Files(t.Context(), Options{Dir: t.TempDir(), Paths: []string{path}})), path+":1: a = docker/a\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASilentStdinEndsWithTheContext(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = w.Write([]byte("sandboxes:")) // returns once the loader is reading
		cancel()
	}()
	wantError(t, Files(ctx, Options{Dir: t.TempDir(), Paths: []string{"-"}, Stdin: r}), "context canceled")
}
