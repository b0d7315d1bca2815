package moby

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestTheKernelIsBelievedOnlyWhereItShowsEveryGuest(t *testing.T) {
	host, guest := strings.Repeat("a", 64), strings.Repeat("b", 64)
	type process struct{ cgroup, namespace string }
	first := process{"/docker/" + host, "one"}
	for name, c := range map[string]struct {
		processes []process
		guests    []string
		sure      bool
	}{
		"alone":                      {[]process{first, first, {"/docker/" + guest, "two"}}, nil, true},
		"with a guest":               {[]process{first, {"/docker-" + guest + ".scope", "one"}}, []string{guest}, true},
		"with a guest in its cgroup": {[]process{first, {"/docker/" + host + "/" + guest, "one"}}, nil, false},
		"with a nameless guest":      {[]process{first, {"/user.slice", "one"}}, nil, false},
		"beside a hidden process":    {[]process{first, {"/", ""}}, nil, false},
		"on another machine":         {[]process{{"/init.scope", "one"}}, nil, false},
	} {
		root := t.TempDir()
		for i, p := range c.processes {
			dir := filepath.Join(root, strconv.Itoa(i+1))
			must(t, os.MkdirAll(dir+"/ns", 0o700))
			must(t, os.WriteFile(dir+"/cgroup", []byte("0::"+p.cgroup+"\n"), 0o600))
			if p.namespace == "" {
				must(t, os.WriteFile(dir+"/ns/pid", nil, 0o600))
			} else {
				must(t, os.Symlink(p.namespace, dir+"/ns/pid"))
			}
		}
		table := processTable{root: root}
		if guests, sure := table.guests(host, 1, pidNamespace); sure != c.sure || !slices.Equal(guests, c.guests) {
			t.Errorf("%s: the guests are %q; sure: %t", name, guests, sure)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
