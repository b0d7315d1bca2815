package process

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

func (d *driver) Identify(want schema.Sandbox) (string, error) {
	if want.Workdir == "" {
		return "", nil
	} else if !filepath.IsAbs(want.Workdir) {
		return "", fmt.Errorf("its workdir must be an absolute path, not %q", want.Workdir)
	}
	workdir, err := realPath(want.Workdir)
	if err != nil {
		return "", fmt.Errorf("resolving its workdir %s: %w", want.Workdir, err)
	}
	return workdir, nil
}

// define returns the parts of a definition that the files give.
func (d *driver) define(want schema.Sandbox) (definition, error) {
	workdir, err := d.Identify(want)
	switch {
	case err != nil:
	case workdir == "":
		err = errors.New("it has no workdir")
	case want.Address.Name == "":
		err = errors.New("it has no name")
	case len(want.Command) == 0 || want.Command[0] == "" || strings.HasPrefix(want.Command[0], "-"):
		err = errors.New("its command must begin with a program")
	case within(d.root, workdir):
		err = fmt.Errorf("its workdir is inside %s, where sandhold keeps its records: choose another folder", d.root)
	}
	return definition{Name: want.Address.Name, Command: want.Command, Workdir: workdir, Declared: want.Workdir}, drivers.NoEffect(err)
}

func (d *driver) Create(ctx context.Context, want schema.Sandbox) error {
	def, err := d.define(want)
	if err != nil {
		return err
	}
	unlock, err := d.lock(ctx, def.ref())
	if err != nil {
		return err
	}
	defer unlock()
	if there, found, _ := d.find(def.ref()); found && there.Name == def.Name {
		return nil
	}
	if err := cmp.Or(d.checkWorkdirFree(def), d.checkNameFree(def)); err != nil {
		return err
	}
	return d.establish(ctx, def)
}

// establish gives def a new token, creates its workdir, and then links its name to it.
func (s store) establish(ctx context.Context, def definition) error {
	unlock, err := s.lockFolders(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	leftover, _, err := s.find(def.ref())
	if err != nil {
		return drivers.NoEffect(err)
	}
	def.Token, def.Made, def.Created = rand.Text(), leftover.Made, time.Now().UTC()
	if err := s.save(def); err != nil {
		return err
	}
	if err := s.provideWorkdir(def); err != nil {
		return drivers.NoEffect(err)
	}
	return s.point(def)
}

func (s store) checkNameFree(def definition) error {
	other, taken, err := s.find(drivers.Ref{Name: def.Name})
	if taken {
		err = fmt.Errorf("the name %s belongs to the sandbox in %s: rename or delete that one first", def.Name, other.Workdir)
	}
	return drivers.NoEffect(err)
}

func (s store) checkWorkdirFree(def definition) error {
	other, taken, err := s.find(def.ref())
	if taken {
		err = fmt.Errorf("%s is the workdir of the sandbox %s: choose another", def.Workdir, other.Name)
	}
	return drivers.NoEffect(err)
}

func (d *driver) Declare(ctx context.Context, sb drivers.Sandbox) (schema.Sandbox, error) {
	def, found, err := d.find(sb.Ref)
	if err != nil || !found {
		return schema.Sandbox{}, cmp.Or(err, errGone)
	}
	return schema.Sandbox{Command: def.Command, Workdir: def.Workdir}, ctx.Err()
}
