package process

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

func (d *driver) Diff(sb drivers.Sandbox, want schema.Sandbox) drivers.Difference {
	if sb.Command == "" || len(want.Command) == 0 {
		return drivers.Difference{}
	}
	var changes []string
	if sb.Name != want.Address.Name {
		changes = append(changes, fmt.Sprintf("name %s → %s", sb.Name, want.Address.Name))
	}
	if want.Workdir != sb.NativeID && want.Workdir != sb.Labels[workdirLabel] {
		changes = append(changes, fmt.Sprintf("workdir %s → %s (files are not moved)", sb.NativeID, want.Workdir))
	}
	// The summary does not quote the command, because the history keeps summaries and a command may contain
	// secrets.
	if text.Command(want.Command...) != sb.Command {
		changes = append(changes, "command changes (from the next start)")
	}
	return drivers.Difference{Summary: strings.Join(changes, "; ")}
}

func (d *driver) Configure(ctx context.Context, sb drivers.Sandbox, want schema.Sandbox) error {
	def, err := d.define(want)
	if err != nil {
		return err
	}
	old, unlock, err := d.claim(ctx, sb, def.ref())
	if err != nil {
		return err
	}
	defer unlock()
	def.Token, def.Made, def.Created = old.Token, old.Made, old.Created
	switch {
	case def.ref() == old.ref():
		return d.save(def)
	case def.Workdir == old.Workdir:
		return d.rename(old, def)
	case def.Name == old.Name:
		return d.move(ctx, sb, old, def)
	default:
		return drivers.NoEffect(fmt.Errorf("the name and the workdir of the sandbox %s cannot both change in one run: change one, apply, and then change the other", old.Name))
	}
}

func (s store) rename(old, def definition) error {
	if err := s.checkNameFree(def); err != nil {
		return err
	}
	if err := s.point(def); err != nil {
		return err
	}
	if err := s.save(def); err != nil {
		return err
	}
	return os.Remove(s.link(old.Name))
}

// move gives a stopped sandbox another workdir, and leaves the old one as it is.
func (d *driver) move(ctx context.Context, sb drivers.Sandbox, old, def definition) error {
	if st, err := d.status(old, readTable); err != nil {
		return drivers.NoEffect(err)
	} else if st.phase != schema.Suspended {
		return drivers.NoEffect(fmt.Errorf("its workdir cannot change while it is %s: suspend it first", st.phase))
	}
	if err := d.checkWorkdirFree(def); err != nil {
		return err
	}

	// A hold that was placed under a former name binds the sandbox only by its old workdir. So copy the holds
	// to the new workdir first.
	holds, err := d.Markers(ctx, sb)
	if err != nil {
		return drivers.NoEffect(err)
	}
	for i := range holds {
		holds[i].NativeID = def.Workdir
	}
	if err := d.addMarkers(holds); err != nil {
		return err
	}
	if err := d.establish(ctx, def); err != nil {
		return err
	}
	moved, _, err := d.find(def.ref()) // establish has given the sandbox a new token.
	if err != nil {
		return err
	}
	if err := os.Rename(d.notesDir(old), d.notesDir(moved)); ignoreAbsent(err) != nil {
		return err
	}
	return os.RemoveAll(d.dir(old.Workdir))
}
