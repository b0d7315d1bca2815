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
		notes, err := d.readNotes(ctx, def)
		if err != nil { // Returning this error would keep every hold on the target from being enforced.
			sb.Warnings = append(sb.Warnings, fmt.Sprintf("its leases cannot be read: %v", err))
		}
		snapshot.Notes = append(snapshot.Notes, notes...)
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
	// A sandbox that is being started also looks Failed, until its run is written to disk. So wait for any
	// change that is under way, and look again.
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
		Labels:   map[string]string{workdirLabel: def.Declared},
		Command:  text.Command(def.Command...),
		Version:  index.version(def.ref()),
		Created:  def.Created,
		Grace:    defaultGrace,
		Storage:  []string{def.Workdir, s.logPath(def)},
		Survives: "keeps files; loses processes",
	}
	if st.phase == schema.Suspended {
		sb.StoppedAt = s.stoppedAt(def, st.run)
	}
	if st.phase == schema.Running {
		sb.StartedAt = s.startedAt(def)
	}
	if _, err := os.Lstat(def.Workdir); errors.Is(err, fs.ErrNotExist) {
		sb.Warnings = []string{fmt.Sprintf("its workdir %s is gone; the next start makes an empty one", def.Workdir)}
	}
	switch live := st.phase == schema.Running || st.phase == schema.Paused; {
	case live && st.lost:
		sb.Warnings = append(sb.Warnings, fmt.Sprintf("its keeper (PID %d) was killed, so its next stop cannot be confirmed", st.run.Keeper.PID))
	case live && hasKeepers && st.run.Keeper.PID == 0:
		sb.Warnings = append(sb.Warnings, "an older sandhold started it without a keeper, so a stop can miss a process that "+
			"has detached itself: suspend and resume it once")
	}
	return sb
}

// startedAt returns when run.json was last written, which every start and every thaw does.
func (s store) startedAt(def definition) time.Time {
	file, err := os.Lstat(s.runPath(def))
	if err != nil {
		return time.Time{}
	}
	return file.ModTime().UTC()
}

// stoppedAt returns when the sandbox's record folder last changed. That is never before the stop, because a
// stop ends by removing run.json from the folder, and a keeper ends by removing its pledge. The time is zero
// if the sandbox has never run, or if neither a stop nor a keeper saw its last run end.
func (s store) stoppedAt(def definition, last run) time.Time {
	_, neverRan := os.Lstat(s.logPath(def))
	_, noRun := os.Lstat(s.runPath(def))
	endWasSeen := errors.Is(noRun, fs.ErrNotExist) || last.Keeper.PID != 0
	folder, err := os.Lstat(s.dir(def.Workdir))
	if neverRan != nil || !endWasSeen || err != nil {
		return time.Time{}
	}
	return folder.ModTime().UTC()
}
