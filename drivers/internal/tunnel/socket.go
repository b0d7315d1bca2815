package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// LoginError means that ssh did not get as far as the socket. Its text says what to do about that.
type LoginError struct {
	cause  error
	advice string
}

func (e *LoginError) Error() string { return e.cause.Error() + "; " + e.advice }

// Socket logs in, and connects to a Unix socket on the other machine. Closing the connection ends
// the login. If ssh cannot open that socket, Socket succeeds and the connection ends at once.
//
// ssh forwards the socket itself, so the other machine needs no relay program such as nc. The
// simpler "ssh -W" takes a socket's path only from OpenSSH 9.4 on.
func (l Login) Socket(ctx context.Context, path string) (net.Conn, error) {
	dir, err := os.MkdirTemp("", "sandhold-ssh-")
	if err != nil {
		return nil, &LoginError{err, "ssh needs a temporary folder, so set TMPDIR to a folder that you can write to"}
	}
	defer os.RemoveAll(dir) // An open connection no longer needs the socket's name.
	near := filepath.Join(dir, "socket")

	// The command cat lasts until its input ends, so the login ends even if sandhold is killed.
	session, err := l.run(ctx, []string{
		"-S", "none", // A shared master connection would keep the forwarding after we have gone.
		"-o", "ClearAllForwardings=no",
		"-o", "ServerAliveInterval=15", // Otherwise an idle connection to a dead machine stays open for hours.
		"-L", forwardingField(near) + ":" + forwardingField(path),
	}, "cat")
	if err != nil {
		return nil, &LoginError{err, "install the OpenSSH client"}
	}
	logOut := sync.OnceValue(session.Close)
	defer context.AfterFunc(ctx, func() { _ = logOut() })()

	socket, err := dialAfterLogin(ctx, session, near)
	if err != nil {
		_ = logOut()
		return nil, &LoginError{err, "check that this command works without asking anything: " + l.trial()}
	}
	return &forwarded{Conn: socket, logOut: logOut}, nil
}

// forwardingField escapes the characters that have a meaning in the argument of ssh -L.
func forwardingField(path string) string {
	return strings.NewReplacer(`\`, `\\`, ":", `\:`, "{", `\{`, "%", "%%").Replace(path)
}

// dialAfterLogin waits for cat to echo a byte. ssh listens on its socket before it runs the command.
func dialAfterLogin(ctx context.Context, session io.ReadWriter, socket string) (net.Conn, error) {
	echo := []byte("\n")
	_, _ = session.Write(echo) // If ssh has exited already, Read says why.
	if _, err := session.Read(echo); err != nil {
		// The library puts advice about Docker in front of what ssh printed.
		if _, printed, _ := strings.Cut(err.Error(), "stderr="); printed != "" {
			return nil, errors.New("ssh failed: " + strings.TrimSuffix(strings.Join(strings.Fields(printed), " "), "."))
		}
		return nil, errors.New("ssh exited without running its command")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, fmt.Errorf("ssh did not forward the socket: %w", err)
	}
	return conn, nil
}

// forwarded is a connection that has a login to itself.
type forwarded struct {
	net.Conn
	logOut func() error
}

// Read ends the login when the other end hangs up, since an idle connection may be closed much later.
func (f *forwarded) Read(p []byte) (int, error) {
	n, err := f.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		_ = f.logOut()
	}
	return n, err
}

func (f *forwarded) Close() error { return errors.Join(f.Conn.Close(), f.logOut()) }
