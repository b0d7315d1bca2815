package server

import (
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// Each of these is refused before anything is bound.
func TestListenRefusesWhatWouldBeOpenOrInClearText(t *testing.T) {
	f := newFixture(t, 0)
	none, socket := filepath.Join(f.dir, "none"), "unix://"+f.dir+"/api.sock"
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{Address: "127.0.0.1:0", Tokens: none}, "run sandhold token create"},
		{Config{Address: "127.0.0.1:0", Tokens: f.dir}, "is a directory"},
		{Config{Address: socket, Tokens: none, RequireToken: true}, "run sandhold token create"},
		{Config{Address: ":0", Tokens: f.config.Tokens}, "needs TLS"},
		{Config{Address: "0.0.0.0:0", Tokens: f.config.Tokens}, "needs TLS"},
		{Config{Address: "[::]:0", Tokens: f.config.Tokens}, "needs TLS"},
		{Config{Address: "127.0.0.1:0", Tokens: f.config.Tokens, KeyFile: none}, "a certificate and its key"},
		{Config{Address: socket, CertFile: none, KeyFile: none}, "takes no TLS"},
		{Config{Address: "unix://api.sock"}, "write unix:///PATH or HOST:PORT"},
		{Config{Address: f.dir + "/api.sock"}, "write unix:///PATH or HOST:PORT"},
		{Config{Address: "http://127.0.0.1"}, "write unix:///PATH or HOST:PORT"},
		{Config{Address: "unix://" + f.config.Tokens}, "not a socket"},
		{Config{Address: socket + strings.Repeat("x", 100)}, "too long"},
		{Config{Address: "unix://" + none + "/api.sock"}, "no such file"},
	} {
		wantMention(t, errorFrom(Listen(c.config)), c.want)
	}
}

func TestASocketIsPrivateAndHasOneServer(t *testing.T) {
	f := newFixture(t, 1)
	dir := rig.Dir(t)
	path := filepath.Join(dir, "api.sock")
	killed, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	rig.Must(t, err)
	killed.SetUnlinkOnClose(false)
	rig.Must(t, killed.Close())

	f.config.Address = "unix://" + path
	f.start()
	if info, err := os.Stat(path); err != nil || info.Mode() != fs.ModeSocket|0o600 {
		t.Errorf("the socket: %v, %v", info, err)
	}
	wantMention(t, errorFrom(Listen(f.config)), "another server")
	f.hold("A", "s0000")
	f.stop()
	if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
