// Package tunnel reaches an engine on another machine through the user's own ssh program, so
// that the user's ssh configuration, agent and known hosts all apply.
package tunnel

import (
	"context"
	"net"
	"net/url"
	"slices"

	"github.com/docker/cli/cli/connhelper/commandconn"

	"github.com/sandhold/sandhold/internal/base/text"
)

// Login says how to log in to a machine. ssh chooses a value for each field that is empty.
type Login struct{ User, Host, Port, KeyFile string }

// LoginAt returns the login that an ssh:// URL names.
func LoginAt(u url.URL, keyFile string) Login {
	return Login{User: u.User.Username(), Host: u.Hostname(), Port: u.Port(), KeyFile: keyFile}
}

// Command returns a dial function. Each dial logs in, runs the command, and connects to the
// command's input and output. Closing the connection ends the login.
func (l Login) Command(command ...string) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, _, _ string) (net.Conn, error) { return l.run(ctx, nil, command...) }
}

func (l Login) run(ctx context.Context, flags []string, command ...string) (net.Conn, error) {
	args := slices.Concat([]string{"-T", "-o", "ConnectTimeout=30"}, flags, l.options(), []string{"--", l.Host, text.Command(command...)})
	return commandconn.New(ctx, "ssh", args...)
}

// trial returns a command with which a person can try the same login.
func (l Login) trial() string {
	return text.Command(slices.Concat([]string{"ssh"}, l.options(), []string{l.Host, "true"})...)
}

func (l Login) options() (args []string) {
	for _, option := range [][]string{{"-l", l.User}, {"-p", l.Port}, {"-i", l.KeyFile}} {
		if option[1] != "" {
			args = append(args, option...)
		}
	}
	return args
}
