package load

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// repeat joins format n times, with its number from 0.
func repeat(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func TestHostileFilesAreRefusedCheaply(t *testing.T) {
	bomb := func(level string) string {
		text := "x-0: &a0 {k: v}\n"
		for i := range 80 {
			text += fmt.Sprintf("x-%[2]d: &a%[2]d "+level+"\n", i, i+1)
		}
		return text
	}
	for _, c := range []struct{ name, text, want string }{
		{"aliases.yaml", bomb("[*a%[1]d, *a%[1]d]"), "aliases expand"},
		{"merges.yaml", bomb("{<<: [*a%[1]d, *a%[1]d]}"), "aliases expand"},
		{"long.yaml", "x-a: &a " + strings.Repeat("a", 1<<20) + "\nx-b: [" + strings.Repeat("*a,", 1000) + "]", "aliases expand"},
		{"deep.yaml", strings.Repeat("[", 200) + strings.Repeat("]", 199) + "] #", "nested more than 100 deep"},
		{"deeper.yaml", strings.Repeat("[", 1<<20), "max depth"},
		{"deep.json", strings.Repeat("[", 1<<20), "nested more than 100 deep"},
		{"deep.cue", "sandboxes: " + strings.Repeat("a: ", 200) + "1", "nested more than 100 deep"},
		{"dense.yaml", "[" + strings.Repeat("a,", maxPunctuation) + "]", "too many values"},
		{"errors.yaml", repeat(1000, "f%d: 1\n"), "and 900 more errors"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			wantError(t, loadFile(t, c.name, c.text), c.want)
			runtime.ReadMemStats(&after)
			if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; spent > 100 {
				t.Errorf("allocated %d MiB", spent)
			}
		})
	}
}

func TestOversizeFilesAreRefused(t *testing.T) {
	for _, name := range []string{"sandboxes.yaml", "sandboxes.cue"} {
		dir := t.TempDir()
		write(t, dir, name, "")
		must(t, os.Truncate(filepath.Join(dir, name), maxFileBytes+1))
		wantError(t, Files(t.Context(), Options{Dir: dir}), "larger than 32 MiB")
	}
	stdin := strings.NewReader(strings.Repeat("#", maxFileBytes+1))
	wantError(t, Files(t.Context(), Options{Dir: t.TempDir(), Paths: []string{"-"}, Stdin: stdin}), "larger than 32 MiB")
}

func TestOneSandboxTooManyIsAnError(t *testing.T) {
	desired := loadFile(t, "f.yaml", "x-a: &a {target: docker}\nsandboxes:\n"+repeat(maxSandboxes+1, "  s%d: *a\n"))
	wantError(t, desired, "f.yaml:100003: the files declare more than 100000 sandboxes")
	if len(desired.Sandboxes) != maxSandboxes {
		t.Errorf("kept %d", len(desired.Sandboxes))
	}
}

func TestRunawayCUEIsStoppedAtItsCaps(t *testing.T) {
	doubling := `_s0: "` + strings.Repeat("a", 1024) + "\"\n"
	for i := range 19 {
		doubling += fmt.Sprintf("_s%d: _s%[2]d + _s%[2]d\n", i+1, i)
	}
	const looping = `import "list"
_n: list.Range(0, 1000, 1)
_x: [for a in _n for b in _n for c in _n for d in _n if a < 0 {a}]`

	for _, c := range []struct {
		text, want string
		job        cueJob
	}{
		{doubling, "it needs more than 64 MiB", cueJob{MaxTime: time.Hour, MaxMemory: 64 << 20}},
		{looping, "it takes longer than 300ms", cueJob{MaxTime: 300 * time.Millisecond, MaxMemory: maxCUEMemory}},
	} {
		dir := t.TempDir()
		write(t, dir, "f.cue", c.text)
		c.job.Dir = workingDir(dir)
		c.job.add(source{path: filepath.Join(dir, "f.cue"), in: folder(dir), named: true})
		var r report
		c.job.run(t.Context(), worker(t), &r, func(*node) { t.Error("got a value") })
		wantError(t, schema.Desired{Err: r.err()}, "f.cue: the CUE was not evaluated: "+c.want)
	}
}

func TestYAMLOutlivesAWorkerThatDies(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "sandboxes.cue", "")
	write(t, dir, "sandboxes.yaml", "sandboxes: {a: {target: docker}}")
	desired := Files(t.Context(), Options{Dir: dir, Worker: []string{"/bin/sh", "-c", "echo last words >&2; exit 2"}})
	wantError(t, desired, "exit status 2 last words")
	if len(desired.Sandboxes) != 1 {
		t.Errorf("got %v, want the YAML sandbox", desired.Sandboxes)
	}
}

func TestYAMLStartsNoWorker(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "sandboxes.yaml", "sandboxes: {}")
	must(t, Files(t.Context(), Options{Dir: dir, Worker: []string{filepath.Join(dir, "absent")}}).Err)
}
