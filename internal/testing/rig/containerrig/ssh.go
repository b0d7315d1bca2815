//go:build e2e

package containerrig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// SSH makes the engine's socket reachable at the returned ssh:// host, through a real
// sshd that the ssh client starts as its proxy. It sets PATH, so t must not be parallel.
func (e *Engine) SSH(t testing.TB) string {
	t.Helper()
	dir := rig.Dir(t)
	in := func(path string) string { return filepath.Join(dir, path) }
	for _, key := range []string{"host", "user"} {
		_, err := rig.Command(nil, "", "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", in(key))
		rig.Must(t, err)
	}
	rig.Must(t, os.MkdirAll("/run/sshd", 0o755))
	server := writeFile(t, in("sshd_config"), fmt.Sprintf(
		"HostKey %s\nAuthorizedKeysFile %s\nStrictModes no\nSetEnv PATH=%s:/usr/bin:/usr/sbin %s\n",
		in("host"), in("user.pub"), filepath.Dir(e.client), strings.Join(e.clientEnv, " ")))
	client := writeFile(t, in("ssh_config"), fmt.Sprintf(
		"ProxyCommand /usr/sbin/sshd -i -f %s\nIdentityFile %s\nUserKnownHostsFile %s\nStrictHostKeyChecking no\nBatchMode yes\n",
		server, in("user"), in("known_hosts")))
	// ssh finds its configuration through the password file, not through HOME.
	writeFile(t, in("bin/ssh"), "#!/bin/sh\nexec /usr/bin/ssh -F "+client+` "$@"`+"\n")
	t.Setenv("PATH", in("bin")+":"+os.Getenv("PATH"))
	return "ssh://root@engine" + e.Socket
}
