//go:build e2e

package packaging_test

import (
	"debug/elf"
	"debug/macho"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

const (
	version = "v0.9.1-rc.1"
	linux   = "sandhold_0.9.1-rc.1_linux_" + runtime.GOARCH
	darwin  = "sandhold_0.9.1-rc.1_darwin_arm64"
)

// TestDist builds two of the four platforms, since each takes minutes from a cold cache.
// The packages are for the usual sockets, so "guard print", which contacts nothing, is told of no other.
func TestDist(t *testing.T) {
	s := newShell(t, schema.Process)
	s.tagOrigin(t, version)
	// With the go command's own stamp off, the version can only come from the script.
	s.run(t, `git clone --quiet origin clone; GOFLAGS=-buildvcs=false make -C clone dist PLATFORMS="linux/$1 darwin/arm64"; mv clone/dist/* .`, runtime.GOARCH)
	s.want(t, darwin+".tar.gz: OK\n"+linux+".deb: OK\n"+linux+".tar.gz: OK", "sha256sum --check SHA256SUMS")
	s.run(t, `tar -xf "$1.tar.gz"; tar -xf "$2.tar.gz"; dpkg-deb --raw-extract "$1.deb" deb`, linux, darwin)

	t.Run("the archive runs its own quickstart", func(t *testing.T) {
		s.want(t, version, `"$1/sandhold" version -o json | jq --raw-output .result.version`, linux)
		s.run(t, `"$SOURCE/scripts/demo" "$1/sandhold" "$1/examples/quickstart"`, linux)
	})

	t.Run("the demo notices a hold that does nothing, and cleans up", func(t *testing.T) {
		s.want(t, "demo: that exited 0, not 4", `
			printf '#!/bin/sh\n[ "$1" = hold ] || exec %q "$@"\n' "$PWD/$1/sandhold" | install /dev/stdin idle
			mkdir scratch
			TMPDIR=$PWD/scratch "$SOURCE/scripts/demo" idle 2>&1 >/dev/null || rmdir scratch
			! grep --no-messages --files-with-matches 'notes[.]log' /proc/[0-9]*/cmdline`, linux)
	})

	t.Run("Linux's binary is static", func(t *testing.T) {
		file, err := elf.Open(filepath.Join(s.dir, linux, "sandhold"))
		rig.Must(t, err)
		defer file.Close()
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Error("it needs a dynamic loader")
		}
	})

	t.Run("macOS's archive is for macOS", func(t *testing.T) {
		file, err := macho.Open(filepath.Join(s.dir, darwin, "sandhold"))
		rig.Must(t, err)
		defer file.Close()
		if file.Cpu != macho.CpuArm64 {
			t.Errorf("it is for %s", file.Cpu)
		}
		s.run(t, `grep --quiet --fixed-strings "$2" "$1/sandhold"`, darwin, version)
		s.want(t, "LICENSE\ncompletions\nexamples\nman\nsandhold", `ls "$1"`, darwin)
	})

	t.Run("the deb has the same binary, and the rest where Debian looks", func(t *testing.T) {
		s.want(t, "0.9.1~rc.1 "+runtime.GOARCH, `dpkg-deb --show --showformat '${Version} ${Architecture}' "$1.deb"`, linux)
		s.run(t, `cmp "$1/sandhold" deb/usr/bin/sandhold; diff -r -x "*.d" "$SOURCE/deploy/systemd" deb/usr/lib/systemd/system`, linux)
		s.want(t, "-rw-r--r-- root/root\n-rwxr-xr-x root/root\ndrwxr-xr-x root/root", `dpkg-deb --contents "$1.deb" | cut -d' ' -f1,2 | sort -u`, linux)
		s.run(t, `cd deb/usr/share; grep -q '^#compdef sandhold' zsh/vendor-completions/_sandhold
			grep -q 'complete -c sandhold' fish/vendor_completions.d/sandhold.fish; grep -q Apache doc/sandhold/copyright
			. bash-completion/completions/sandhold; complete -p sandhold`)
	})

	t.Run("man pages say all that the help says", func(t *testing.T) { checkManPages(t, s) })
	t.Run("the units are sound", func(t *testing.T) { checkUnits(t, s) })
}

func checkManPages(t *testing.T, s shell) {
	pages, err := os.ReadDir(filepath.Join(s.dir, "deb/usr/share/man/man1"))
	rig.Must(t, err)
	var commands []string
	for _, page := range pages {
		name := strings.TrimSuffix(page.Name(), ".1.gz")
		commands = append(commands, name)
		shown := s.run(t, `MANWIDTH=500 LC_ALL=C.UTF-8 man --no-hyphenation --manpath deb/usr/share/man "$1"`, name)
		help := s.run(t, `deb/usr/bin/${1//-/ } --help`, name)
		description, _, _ := strings.Cut(help, "\nUsage:")
		for word := range strings.FieldsSeq(help) {
			word = strings.Trim(word, `"#.`)
			if (strings.HasPrefix(word, "--") || strings.Contains(description, word)) && !strings.Contains(shown, word) {
				t.Errorf("man %s lacks %q", name, word)
			}
		}
	}
	for _, want := range []string{"sandhold", "sandhold-hold", "sandhold-guard-install", "sandhold-watch"} {
		if !slices.Contains(commands, want) {
			t.Errorf("%s is not among the pages %v", want, commands)
		}
	}
}

func checkUnits(t *testing.T, s shell) {
	// systemd finds the program in a fixed list of folders, so give it one in a namespace of its own.
	s.want(t, "", `MANPATH=$PWD/deb/usr/share/man unshare --mount bash -c '
		mount --bind deb/usr/bin /usr/local/sbin && systemd-analyze verify deb/usr/lib/systemd/system/*.s{ervice,ocket}' 2>&1`)

	s.run(t, `DOCKER_HOST= deb/usr/bin/sandhold guard print docker --executable sandhold -o json >guard.json
		jq --join-output '.result.files[0].content' guard.json | diff - deb/usr/lib/systemd/system/sandhold-guard.service
		jq --join-output '.result.files[1].content' guard.json | diff - deb/usr/lib/systemd/system/sandhold-guard.socket`)
}
