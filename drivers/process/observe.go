package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

const (
	defaultGrace = 10 * time.Second

	commandLabel = "io.github.sandhold.command"
	workdirLabel = "io.github.sandhold.workdir"
)

func (d *driver) Observe(ctx context.Context, names []string) (drivers.Snapshot, error) {
	defs, err := d.all()
	if err != nil {
		return drivers.Snapshot{}, err
	}
	index, err := d.indexMarkers()
	if err != nil {
		return drivers.Snapshot{}, err
	}
	var (
		snapshot drivers.Snapshot
		refs     []drivers.Ref
		exists   = map[string]bool{}
		scan     = sync.OnceValues(readTable)
	)
	for _, def := range defs {
		st, err := d.status(def, scan)
		if err != nil {
			st = status{phase: schema.Unknown, detail: err.Error()}
		}
		sb := d.describe(def, st, index)
		sb.Partial = st.phase == schema.Failed // See Inspect.
		snapshot.Sandboxes = append(snapshot.Sandboxes, sb)
		refs, exists[def.Name] = append(refs, def.ref()), true
	}
	for _, name := range names {
		if !exists[name] {
			refs = append(refs, drivers.Ref{Name: name})
		}
	}
	snapshot.Markers = d.allMarkers(index, refs)
	return snapshot, ctx.Err()
}

func (d *driver) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	if err := ctx.Err(); err != nil {
		return drivers.Sandbox{}, err
	}
	sb, err := d.inspect(ref)
	if sb.Phase != schema.Failed {
		return sb, err
	}
	// A start that is not on record yet looks the same.
	if err := d.awaitWriter(ctx, sb.NativeID); err != nil {
		return drivers.Sandbox{}, err
	}
	return d.inspect(ref)
}

func (d *driver) inspect(ref drivers.Ref) (drivers.Sandbox, error) {
	def, found, err := d.find(ref)
	if err != nil {
		return drivers.Sandbox{}, err
	}
	if !found {
		return drivers.Sandbox{Ref: ref, Phase: schema.Missing}, nil
	}
	index, err := d.indexMarkers()
	if err != nil {
		return drivers.Sandbox{}, err
	}
	st, err := d.status(def, readTable)
	if err != nil {
		return drivers.Sandbox{}, err
	}
	return d.describe(def, st, index), nil
}

func (s store) describe(def definition, st status, index markerIndex) drivers.Sandbox {
	sb := drivers.Sandbox{
		Ref:      def.ref(),
		Phase:    st.phase,
		Detail:   st.detail,
		Labels:   map[string]string{commandLabel: text.Command(def.Command...), workdirLabel: def.Declared},
		Version:  index.version(def.ref()),
		Grace:    defaultGrace,
		Storage:  []string{def.Workdir, s.logPath(def)},
		Survives: "keeps files; loses processes",
	}
	if _, err := os.Lstat(def.Workdir); errors.Is(err, fs.ErrNotExist) {
		sb.Warnings = []string{fmt.Sprintf("its workdir %s is gone; the next start makes an empty one", def.Workdir)}
	}
	return sb
}

// status is a sandbox's phase, and the run that it was read from.
type status struct {
	phase  schema.Phase
	detail string
	run    run
}

// status calls scan only when the leader is gone, and may have left something behind.
func (s store) status(def definition, scan func() (*table, error)) (status, error) {
	r, err := s.lastRun(def)
	if err != nil {
		return status{}, err
	}
	switch state, err := r.Leader.state(); {
	case err != nil:
		return status{}, err
	case state == active:
		return status{schema.Running, fmt.Sprintf("PID %d", r.Leader.PID), r}, nil
	case state == stopped:
		return status{schema.Paused, fmt.Sprintf("PID %d is stopped by a signal", r.Leader.PID), r}, nil
	}

	st := status{phase: schema.Suspended, run: r}
	if r.Leader.PID != 0 {
		t, err := scan()
		if err != nil {
			return status{}, err
		}
		switch c := t.census(def.Token, r); {
		case len(c.members) > 0:
			return status{schema.Failed, "its command exited and left " + listPIDs(c.members), r}, nil
		case len(c.suspects) > 0:
			return status{schema.Failed, fmt.Sprintf("its command exited and may have left %s: end that, or if it is unrelated remove %s",
				listPIDs(c.suspects), s.runPath(def)), r}, nil
		}
		st.detail = "its command exited; the output is in " + s.logPath(def)
	}
	held, err := leased(s.logPath(def))
	if held {
		st.phase, st.detail = schema.Failed, "one of its processes still has "+s.logPath(def)+" open"
	}
	return st, err
}

func listPIDs(ids []processID) string {
	oldest := fmt.Sprint("PID ", ids[len(ids)-1].PID)
	if len(ids) == 1 {
		return oldest
	}
	return fmt.Sprintf("%s and %d more", oldest, len(ids)-1)
}
