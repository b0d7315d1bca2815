package moby

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnEndpointHasOneSpelling(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// Neither the socket nor its folder exists, as when the engine is down.
	for link, target := range map[string]string{"var-run": "run", "short.sock": dir + "/var-run/engine/api.sock", "loop": "loop"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	socket := "unix://" + dir + "/run/engine/api.sock"
	for host, want := range map[string]string{
		"unix://" + dir + "//run/./engine/api.sock": socket,
		"unix:" + dir + "/var-run/engine/api.sock":  socket,
		"unix://" + dir + "/short.sock":             socket,
		"unix://" + dir + "/loop":                   "unix://" + dir + "/loop",
		"unix://" + dir + "/a b%20?#":               "unix://" + dir + "/a b%20?#",
		"tcp://Lab.Example":                         "tcp://lab.example:2375",
		"lab.example:2376":                          "tcp://lab.example:2376",
		"tcp://[::1]:2376/base/":                    "tcp://[::1]:2376/base",
		"ssh://me@lab:2222/":                        "ssh://me@lab:2222",
	} {
		for _, spelling := range []string{host, want} {
			if got, err := ParseEndpoint(spelling); err != nil || got.String() != want {
				t.Errorf("%s gives %s, %v; want %s", spelling, got, err, want)
			}
		}
	}
}

func TestABadHostIsRefusedWithoutItsSecret(t *testing.T) {
	for _, host := range []string{
		"", "lab", "/run/docker.sock", "unix://docker.sock", "fd://", "http://lab", "tcp://", "tcp://lab?secret",
		"ssh://me:secret@lab", "tcp://secret@lab", "ssh://me:secret@lab:port",
	} {
		if got, err := ParseEndpoint(host); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %s, %v", host, got, err)
		}
	}
}
