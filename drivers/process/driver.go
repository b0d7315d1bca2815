// Package process runs sandboxes that are a command and a folder, on Linux and macOS.
//
// It needs no engine and gives no isolation. It keeps all its records in files under one root folder, which
// any number of sandhold processes may share.
//
// On Linux each running sandbox has a keeper process. The keeper is the calling program, started again under
// the name sandbox-keeper. The program only has to import this package: an init function then runs the
// keeper, so main never runs in that process. Init functions of other packages may run first. The program
// must be a Go executable, not a library that another program loads, and must not be set-user-ID.
package process

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

type driver struct {
	store
	getenv func(string) string
}

// Open returns the driver for the root folder target.Host, which defaults to
// $XDG_STATE_HOME/sandhold/process. It creates nothing.
func Open(target schema.Target, getenv func(string) string) (drivers.Driver, error) {
	root := cmp.Or(target.Host, defaultRoot(getenv))
	switch {
	case root == "":
		return nil, errors.New("the process driver has nowhere to keep its records: set HOME or XDG_STATE_HOME to an absolute path")
	case !filepath.IsAbs(root):
		return nil, fmt.Errorf("the host of a process target is the absolute path of a folder, not %q", root)
	}
	root, err := realPath(root)
	if err != nil {
		return nil, err
	}
	return &driver{store{root}, getenv}, nil
}

func defaultRoot(getenv func(string) string) string {
	for _, state := range []string{getenv("XDG_STATE_HOME"), filepath.Join(getenv("HOME"), ".local", "state")} {
		if filepath.IsAbs(state) {
			return filepath.Join(state, "sandhold", "process")
		}
	}
	return ""
}

func (d *driver) Info() drivers.Info { return drivers.Info{Endpoint: d.root, MarkersOutlive: true} }

func (d *driver) Close() error { return nil }
