//go:build e2e

package libvirtrig

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// SSHD is a real sshd on port 22 of the test's private network. It has an RSA, an ECDSA and an
// Ed25519 host key, and the client knows only the last, as is usual after a first login.
type SSHD struct {
	// Key is the file with the one key that root may log in with. The client does not use it unasked.
	Key string
	// KnownHosts is the client's known_hosts file.
	KnownHosts string

	pid int
}

// prepareSSH writes keys and configuration in $1, and an ssh that reads that configuration followed by $2.
// The real ssh finds its configuration through the password file, so setting HOME would not do.
const prepareSSH = `cd "$1"
mkdir -p bin /run/sshd
ssh-keygen -q -N '' -t rsa -b 2048 -f rsa
ssh-keygen -q -N '' -t ecdsa -f ecdsa
ssh-keygen -q -N '' -t ed25519 -f ed25519
ssh-keygen -q -N '' -t ed25519 -f user
echo "127.0.0.1 $(cat ed25519.pub)" >known_hosts
cat >sshd_config <<END
ListenAddress 127.0.0.1:22
HostKey $1/rsa
HostKey $1/ecdsa
HostKey $1/ed25519
AuthorizedKeysFile $1/user.pub
AuthenticationMethods publickey
StrictModes no
END
cat >ssh_config <<END
UserKnownHostsFile $1/known_hosts
UpdateHostKeys no
IdentityFile none
IdentityAgent none
$2
END
printf '#!/bin/sh\nexec /usr/bin/ssh -F %s "$@"\n' "$1/ssh_config" >bin/ssh
chmod +x bin/ssh`

// ServeSSH starts an sshd, and adds clientConfig to the configuration of the ssh that the driver
// runs. In clientConfig, KEY stands for [SSHD.Key]. It sets PATH, so t must not be parallel.
func ServeSSH(t testing.TB, clientConfig string) *SSHD {
	t.Helper()
	rig.Isolated(t)
	dir := rig.Dir(t)
	s := &SSHD{Key: filepath.Join(dir, "user"), KnownHosts: filepath.Join(dir, "known_hosts")}
	_, err := rig.Command(nil, "", "sh", "-ec", prepareSSH, "sh", dir, strings.ReplaceAll(clientConfig, "KEY", s.Key))
	rig.Must(t, err)
	t.Setenv("PATH", filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))
	s.pid = rig.Serve(t, nil, "/usr/sbin/sshd", "-D", "-e", "-f", filepath.Join(dir, "sshd_config")).Pid
	rig.Eventually(t, func() error {
		conn, err := net.Dial("tcp", "127.0.0.1:22")
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return s
}

// AwaitLogins waits until the sshd serves exactly that many connections. It has one child for each.
func (s *SSHD) AwaitLogins(t testing.TB, want int) {
	t.Helper()
	rig.Eventually(t, func() error {
		processes, err := procfs.AllProcs()
		logins := 0
		for _, p := range processes {
			if stat, err := p.Stat(); err == nil && stat.PPID == s.pid {
				logins++
			}
		}
		if err == nil && logins != want {
			err = fmt.Errorf("sshd has %d logins, want %d", logins, want)
		}
		return err
	})
}
