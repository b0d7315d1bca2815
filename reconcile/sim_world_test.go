package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// world is the back end, the machines and the repository of one simulation.
type world struct {
	scenario
	dir      string
	fake     *drivertest.Fake
	machines []*machine
	versions []checkout
	runs     int
	// commands are under way, and so are the calls and phases in flight.
	commands, inFlight sync.WaitGroup

	// mu makes each effect one with its entry in the log. Nothing sleeps while holding it.
	mu       sync.Mutex
	log      []fact
	err      error
	states   []*state.Store
	listings []drivers.Snapshot
	saved    *planFile
	changes  map[string]int // of each sandbox's phase
}

type machine struct {
	name  string
	state *state.Store
}

// checkout is one version of the files.
type checkout struct {
	entries map[string]schema.Sandbox
	broken  bool
}

// planFile is a saved plan, and what it was made from and showed.
type planFile struct {
	text  []byte
	files checkout
	rows  []Change
}

// play returns the log of a scenario, and of the applies that follow once all has settled.
func play(s scenario, dir string) ([]fact, error) {
	w := &world{scenario: s, dir: dir, fake: &drivertest.Fake{Conditional: s.conditional}, changes: map[string]int{}}
	for range s.machines {
		w.machines = append(w.machines, w.newMachine())
	}
	first := checkout{entries: map[string]schema.Sandbox{}}
	for i, name := range simBoxes {
		w.create(string(name), s.phases[i])
		first.entries[string(name)] = schema.Sandbox{Mode: s.modes[i]}
	}
	w.versions = []checkout{first}
	for _, m := range s.moves {
		if w.make(m); m.pause == 0 {
			w.commands.Wait()
		}
		time.Sleep(m.pause + time.Microsecond)
	}
	w.settle()
	for _, store := range w.states {
		w.err = errors.Join(w.err, store.Close())
	}
	return w.log, w.err
}

// settle lets every machine apply the same sound files, until a round writes nothing. One
// round brings what each knows to the markers, and the next brings it to the others.
func (w *world) settle() {
	w.commands.Wait()
	w.inFlight.Wait()
	time.Sleep(time.Minute) // Past every shutdown time.
	files := checkout{entries: w.checkout(0).entries}
	w.versions = append(w.versions, files)
	for round := range 3 {
		before := len(w.log)
		for i := range w.machines {
			w.make(move{kind: "apply", machine: i})
			w.commands.Wait()
			w.inFlight.Wait()
		}
		if wrote := slices.ContainsFunc(w.log[before:], fact.writes); !wrote || round == 2 {
			end := fact{kind: settled, run: &simRun{files: files, began: time.Now()}, failed: wrote, seen: map[string]drivers.Sandbox{}}
			for _, name := range simBoxes {
				end.seen[string(name)] = w.fake.Get(string(name))
			}
			end.machines, end.holds = w.machines, w.markers()
			w.note(end)
			return
		}
	}
}

func (w *world) newMachine() *machine {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := fmt.Sprint("m", len(w.states))
	store, err := state.Open(context.Background(), filepath.Join(w.dir, name))
	w.states, w.err = append(w.states, store), errors.Join(w.err, err)
	return &machine{name, store}
}

func (w *world) create(name string, phase schema.Phase) {
	sb := drivers.Sandbox{Ref: drivers.Ref{Name: name}, Phase: phase, Revival: "always"}
	if w.transient && name == "b" {
		sb.Transient, sb.Revival = "it was started with --rm", ""
	}
	w.fake.Add(sb)
}

func (w *world) note(f fact) {
	f.at = time.Now()
	w.log = append(w.log, f)
}

// markers returns the holds that are on the back end now.
func (w *world) markers() holdStates {
	all, _ := w.fake.Observe(context.Background(), nil) // Nothing intercepts it.
	return statesOf(all.Markers)
}

func (w *world) checkout(behind int) checkout { return w.versions[max(0, len(w.versions)-1-behind)] }

func (w *world) make(m move) {
	switch m.kind {
	case "edit mode", "edit hold", "edit expiry", "undeclare", "break files", "revert":
		w.versions = append(w.versions, w.edit(m))
	case "outside start", "outside stop", "outside pause", "outside failure", "lose markers", "recreate":
		w.befall(m)
	case "wipe state":
		w.machines[m.machine%len(w.machines)] = w.newMachine()
	default:
		w.launch(m)
	}
}

func (w *world) edit(m move) checkout {
	next := checkout{entries: maps.Clone(w.checkout(0).entries)}
	entry := next.entries[m.box]
	switch m.kind {
	case "edit mode":
		entry.Mode = m.mode
	case "edit hold":
		entry.Holds = slices.DeleteFunc(slices.Clone(entry.Holds), func(h schema.DeclaredHold) bool { return h.ID == m.hold })
		entry.Holds = append(entry.Holds, schema.DeclaredHold{Hold: schema.Hold{ID: m.hold, State: m.state, Freeze: m.hold == "f"}})
	case "edit expiry":
		entry.ShutdownTime, entry.ShutdownPolicy = time.Now().Add(m.span-time.Second), m.policy
	case "undeclare":
		delete(next.entries, m.box)
		return next
	case "break files":
		next.broken = true
	case "revert":
		return w.checkout(m.behind + 1)
	}
	next.entries[m.box] = entry
	return next
}

func (w *world) befall(m move) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.note(fact{kind: befell, method: m.kind, box: m.box})
	switch m.kind {
	case "lose markers":
		w.fake.DropMarkers()
	case "recreate":
		w.changes[m.box]++
		w.create(m.box, [...]schema.Phase{schema.Running, schema.Suspended, schema.Running}[m.state])
	default:
		phase := map[string]schema.Phase{
			"outside start": schema.Running, "outside stop": schema.Suspended, "outside pause": schema.Paused, "outside failure": schema.Failed,
		}[m.kind]
		w.changes[m.box]++
		w.fake.Change(m.box, func(sb *drivers.Sandbox) { sb.Phase, sb.Idle = phase, m.state == schema.Active })
	}
}

func (c checkout) desired() schema.Desired {
	desired := schema.Desired{Targets: map[string]schema.Target{"lab": {Driver: schema.Docker}}}
	for _, name := range slices.Sorted(maps.Keys(c.entries)) {
		entry := c.entries[name]
		entry.Key, entry.Address, entry.Labels = name, schema.Address{Target: "lab", Name: name}, map[string]string{"name": name}
		desired.Sandboxes = append(desired.Sandboxes, entry)
	}
	if c.broken {
		desired.Err = &schema.FileError{Message: "broken"}
	}
	return desired
}

// launch starts a command as a process of its own would run it.
func (w *world) launch(m move) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.runs++
	ctx, cancel := context.WithCancel(context.Background())
	run := &simRun{move: m, serial: w.runs, host: w.machines[m.machine%len(w.machines)], files: w.checkout(m.behind), began: time.Now()}
	switch {
	case m.kind == "hold without files":
		run.files = checkout{}
	case m.kind == "apply saved" && w.saved == nil:
		run.kind = "plan"
	case m.kind == "apply saved":
		run.plan, run.files = w.saved, w.saved.files
	}
	line := &wire{world: w, run: run, cancel: cancel, counts: map[[2]string]int{}}
	r := New(Config{
		Open:     func(schema.Target) (drivers.Driver, error) { return line, nil },
		Timeouts: Timeouts{Call: time.Second, Stop: 2 * time.Second, Resume: 3 * time.Second},
	})
	r.store = line
	w.note(fact{kind: began, run: run})
	w.commands.Go(func() {
		defer cancel()
		line.report(ended, w.perform(ctx, r, line))
	})
}

func (w *world) perform(ctx context.Context, r *Reconciler, line *wire) (report *Report) {
	run := line.run
	files, scope := run.files.desired(), Scope{Names: []string{"lab/" + run.box}}
	switch run.kind {
	case "apply":
		report, _ = r.Converge(ctx, files, Options{})
	case "apply selected":
		report, _ = r.Converge(ctx, files, Options{Labels: func(labels map[string]string) bool { return labels["name"] == run.box }})
	case "apply later":
		plan, _ := r.Plan(ctx, files, Options{})
		time.Sleep(run.span)
		report, _ = r.Apply(ctx, plan)
	case "apply saved":
		plan, _ := r.LoadPlan(ctx, bytes.NewReader(run.plan.text), Options{})
		report, _ = r.Apply(ctx, plan)
	case "plan":
		plan, _ := r.Plan(ctx, files, Options{})
		var text bytes.Buffer
		err := plan.Save(&text)
		w.mu.Lock()
		defer w.mu.Unlock()
		report, w.saved, w.err = &plan.Report, &planFile{text.Bytes(), run.files, plan.Changes}, errors.Join(w.err, err)
	case "hold without files":
		files = schema.Desired{}
		fallthrough
	case "hold":
		report, _ = r.Hold(ctx, files, HoldRequest{Scope: scope, ID: run.hold, Reason: "leak", Freeze: run.hold == "f"})
	case "release":
		report, _ = r.Release(ctx, files, ReleaseRequest{Scope: scope, ID: run.hold})
	case "close":
		report, _ = r.CloseHold(ctx, files, CloseRequest{Scope: scope, ID: run.hold})
	case "suspend":
		report, _ = r.Suspend(ctx, files, scope)
	case "resume":
		report, _ = r.Resume(ctx, files, ResumeRequest{Scope: scope})
	case "delete":
		report, _ = r.Delete(ctx, files, DeleteRequest{Name: scope.Names[0]})
	case "status":
		report, _ = r.Status(ctx, files, StatusRequest{Check: true})
	case "history":
		_, report, _ = r.History(ctx, files, scope, schema.HistoryFilter{})
	case "watch":
		ctx, cancel := context.WithTimeout(ctx, run.span)
		defer cancel()
		r.Watch(ctx, WatchConfig{
			Load:     func(context.Context) schema.Desired { return files },
			Surveyed: func(string, *Report) {},
			Acted:    func(report *Report) { line.report(reported, report) },
		})
		report = &Report{}
	}
	return report
}
