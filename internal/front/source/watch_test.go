package source_test

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sandhold/sandhold/internal/front/source"
)

func TestEveryWayOfChangingFilesSignalsEveryTime(t *testing.T) {
	const configMap = `mkdir -p cm/..0; touch cm/..0/a.yaml; ln -s ..0 cm/..data; ln -s ..data/a.yaml cm/a.yaml`
	const swap = `mkdir cm/..$1; echo $1 >cm/..$1/a.yaml; ln -s ..$1 cm/..tmp; rm cm/..data; mv cm/..tmp cm/..data`
	for name, c := range map[string]struct{ root, setup, change string }{
		"a write in place":              {"a.yaml", `touch a.yaml`, `echo $1 >>a.yaml`},
		"an editor's rename":            {"a.yaml", `touch a.yaml`, `echo $1 >.a.swp; mv .a.swp a.yaml`},
		"a root that is not there yet":  {"x/y/a.yaml", ``, `mkdir -p x/y; echo $1 >x/y/a.yaml`},
		"a file in a new subfolder":     {"d", `mkdir d`, `mkdir -p d/sub; touch d/sub/$1.yaml`},
		"a checkout that replaces it":   {"d", `mkdir d`, `rm -r d; mkdir d; touch d/$1.yaml`},
		"a ConfigMap as a folder":       {"cm", configMap, swap},
		"a file of a ConfigMap":         {"cm/a.yaml", configMap, swap},
		"a link to the current release": {"now/d", `mkdir -p 0/d; ln -s 0 now`, `mkdir -p $1/d; rm now; ln -s $1 now`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, err := filepath.EvalSymlinks(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			sh := func(script, round string) {
				if out, err := exec.Command("sh", "-ec", `cd "$0"; `+script, dir, round).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, out)
				}
			}
			sh(c.setup, "")
			files := source.Files{Roots: func() []string { return []string{filepath.Join(dir, c.root)} }}
			changed, err := files.Watch(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			for _, round := range []string{"1", "2", "3"} {
				sh(c.change, round)
				select {
				case <-changed:
				case <-time.After(time.Minute):
					t.Fatalf("change %s gave no signal", round)
				}
			}
		})
	}
}
