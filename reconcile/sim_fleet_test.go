package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// TestSimulationOfAFleet plays scenarios whose sandboxes need each other, belong to a group,
// and are renamed, copied, replaced and deployed. Its model knows each sandbox by native ID,
// and judges what the engine really did to it, whichever call caused that.
func TestSimulationOfAFleet(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s := fleetScenarios().Draw(t, "scenario")
		dir, err := os.MkdirTemp(root, "") //nolint:usetesting // One for each scenario, removed as it ends.
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(dir)
		var f *fleet
		rapid.SyncTest(t, func(*rapid.T) { f = playFleet(s, dir) })
		if f.broken != nil {
			for _, line := range f.log {
				t.Log(line)
			}
			t.Fatal(f.broken)
		}
	})
}

type fleetScenario struct {
	Conditional bool
	Members     [3]fleetMember
	GroupMode   schema.Mode
	Moves       []fleetMove
}

// fleetMember is one of the sandboxes a, b and c. It may need the one before it.
type fleetMember struct {
	Phase             schema.Phase
	Tie               string
	Transient, Exempt bool
}

type fleetMove struct {
	Kind, Name, Other string
	Machine           int
	Mode              schema.Mode
}

func fleetScenarios() *rapid.Generator[fleetScenario] {
	mode := func(t *rapid.T) schema.Mode {
		return oneOf(t, schema.ModeRunning, schema.ModeRunning, schema.ModeSuspended, "")
	}
	moves := rapid.Custom(func(t *rapid.T) fleetMove {
		return fleetMove{
			Kind: oneOf(t, "apply", "apply", "apply", "hold", "hold", "freeze", "release", "release", "resume", "resume", "suspend", "delete", "delete",
				"rename", "rename", "set aside", "set aside", "create", "copy", "outside start", "outside stop", "edit mode", "edit group", "wipe state", "deploy", "race"),
			Name: oneOf(t, "a", "a", "b", "b", "c", "d"), Other: oneOf(t, "d", "a", "b"), Machine: oneOf(t, 0, 1), Mode: mode(t),
		}
	})
	return rapid.Custom(func(t *rapid.T) fleetScenario {
		s := fleetScenario{Conditional: oneOf(t, false, true), GroupMode: mode(t)}
		for i := range s.Members {
			s.Members[i] = fleetMember{
				Phase: oneOf(t, schema.Suspended, schema.Running), Tie: oneOf(t, "", "requires", "requires", "pid", "pid", "network", "depends_on"),
				Transient: oneOf(t, false, false, false, true), Exempt: oneOf(t, false, false, false, false, true),
			}
		}
		s.Moves = slices.Concat(rapid.SliceOfN(moves, 0, 8).Draw(t, "moves"), rapid.SliceOfN(moves, 0, 8).Draw(t, "moves"))
		return s
	})
}

// fleet is the world of one such scenario, and its model.
type fleet struct {
	engine   *tiedEngine
	dir      string
	stores   []*state.Store
	machines [2]*Reconciler
	group    schema.Mode
	modes    map[string]schema.Mode

	// holds are those that a command has placed on each native ID, and tangled the sandboxes
	// that may have others too, by way of a name or a copied marker.
	holds   map[string][]*placedHold
	tangled map[string]bool
	placed  int
	// command is the move under way. failedStarts are the native IDs that it could not start.
	command      fleetMove
	failedStarts []string
	deploying    bool
	log          []string
	broken       error
}

type placedHold struct {
	id, name string
	state    schema.HoldState
	freeze   bool
}

func playFleet(s fleetScenario, dir string) *fleet {
	f := &fleet{dir: dir, group: s.GroupMode, modes: map[string]schema.Mode{}, holds: map[string][]*placedHold{}, tangled: map[string]bool{}}
	f.engine = &tiedEngine{Fake: &drivertest.Fake{Conditional: s.Conditional}, effect: f.judge}
	f.machines = [2]*Reconciler{f.newMachine(), f.newMachine()}
	var previous drivers.Ref
	for i, m := range s.Members {
		ref := f.create("abc"[i:i+1], m.Phase, func(sb *drivers.Sandbox) {
			if m.Transient && m.Phase == schema.Running {
				sb.Transient = "it was started with --rm"
			}
			if m.Exempt {
				sb.Exempt = "it is a one-off"
			}
		})
		if i > 0 && m.Tie != "" {
			f.engine.ties = append(f.engine.ties, tie{dependent: ref.NativeID, needed: previous.NativeID, kind: m.Tie})
		}
		previous = ref
	}
	for _, m := range append(s.Moves, fleetMove{Kind: "apply"}, fleetMove{Kind: "apply", Machine: 1}) {
		f.command, f.failedStarts = m, nil
		f.log = append(f.log, fmt.Sprintf("%+v on%s", m, f.engine))
		f.make(m)
	}
	for _, store := range f.stores {
		f.broken = errors.Join(f.broken, store.Close())
	}
	return f
}

func (f *fleet) newMachine() *Reconciler {
	store, err := state.Open(context.Background(), filepath.Join(f.dir, fmt.Sprint(len(f.stores))))
	f.stores, f.broken = append(f.stores, store), errors.Join(f.broken, err)
	return New(Config{Store: store, Open: func(schema.Target) (drivers.Driver, error) { return f.engine, nil }})
}

func (f *fleet) create(name string, phase schema.Phase, edit func(*drivers.Sandbox)) drivers.Ref {
	sb := drivers.Sandbox{Ref: drivers.Ref{Name: name}, Phase: phase, Project: "shop", Labels: map[string]string{"project": "shop"}}
	edit(&sb)
	return f.engine.Add(sb)
}

func (f *fleet) files() schema.Desired {
	group := schema.Sandbox{Key: "all", Address: schema.Address{Target: "docker"}, Mode: f.group, Match: &schema.Match{Labels: map[string]string{"project": "shop"}}}
	desired := schema.Desired{Sandboxes: []schema.Sandbox{group}}
	for _, name := range slices.Sorted(maps.Keys(f.modes)) {
		desired.Sandboxes = append(desired.Sandboxes, schema.Sandbox{Key: name, Address: schema.Address{Target: "docker", Name: name}, Mode: f.modes[name]})
	}
	return desired
}

func (f *fleet) make(m fleetMove) {
	ctx, r, files := context.Background(), f.machines[m.Machine], f.files()
	sb, scope := f.engine.Get(m.Name), Scope{Names: []string{"docker/" + m.Name}}
	exists, otherIsFree := sb.Phase != schema.Missing, f.engine.Get(m.Other).Phase == schema.Missing
	var err error
	switch m.Kind {
	case "apply":
		_, err = r.Converge(ctx, files, Options{})
		f.judgeApply()
	case "hold", "freeze":
		f.hold(r, sb, m.Kind == "freeze")
	case "release":
		if holds := f.holds[sb.NativeID]; len(holds) > 0 {
			last := holds[len(holds)-1]
			last.state = max(last.state, schema.Released)
			_, err = r.Release(ctx, files, ReleaseRequest{Scope: scope, ID: last.id})
		}
	case "resume":
		for _, h := range f.holds[sb.NativeID] {
			if h.state == schema.Released {
				h.state = schema.Closed
			}
		}
		_, err = r.Resume(ctx, files, ResumeRequest{Scope: scope})
	case "suspend":
		_, err = r.Suspend(ctx, files, scope)
	case "delete":
		_, err = r.Delete(ctx, files, DeleteRequest{Name: scope.Names[0]})
	case "race":
		f.race(r, f.machines[1-m.Machine], sb)
	case "deploy":
		f.deploy(r, sb)
	case "rename":
		if exists && otherIsFree {
			f.rename(sb, m.Other)
		}
	case "set aside": // As for an investigation: it is held and renamed, and a new one takes its name.
		if exists && otherIsFree {
			f.hold(r, sb, false)
			f.rename(sb, m.Other)
			f.tangled[f.create(m.Name, schema.Running, func(*drivers.Sandbox) {}).NativeID] = true
			_, err = r.Converge(ctx, files, Options{})
			// The hold binds the new one by name, so a command can release it there.
			inherited := *f.holds[sb.NativeID][len(f.holds[sb.NativeID])-1]
			inherited.state = schema.Closed
			f.holds[f.engine.Get(m.Name).NativeID] = []*placedHold{&inherited}
		}
	case "create":
		if !exists {
			f.tangled[f.create(m.Name, schema.Running, func(*drivers.Sandbox) {}).NativeID] = true
		}
	case "copy":
		if exists && otherIsFree {
			f.copy(sb, m.Other)
		}
	case "outside start", "outside stop":
		if phase := map[string]schema.Phase{"outside start": schema.Running, "outside stop": schema.Suspended}[m.Kind]; sb.Transient == "" {
			f.engine.setPhase(sb, phase)
		}
	case "edit mode":
		f.modes[m.Name] = m.Mode
	case "edit group":
		f.group = m.Mode
	case "wipe state":
		f.machines[m.Machine] = f.newMachine()
	}
	if err != nil {
		f.log = append(f.log, "  "+err.Error())
	}
}

func (f *fleet) hold(r *Reconciler, sb drivers.Sandbox, freeze bool) {
	if sb.Phase == schema.Missing {
		return
	}
	f.placed++
	hold := &placedHold{id: fmt.Sprint("h", f.placed), name: sb.Name, freeze: freeze}
	// Whether the stop is confirmed is judged by what the engine shows.
	_, _ = r.Hold(context.Background(), schema.Desired{}, HoldRequest{Scope: Scope{Names: []string{"docker/" + sb.Name}}, ID: hold.id, Reason: "leak", Freeze: freeze})
	f.engine.mu.Lock()
	defer f.engine.mu.Unlock()
	f.holds[sb.NativeID] = append(f.holds[sb.NativeID], hold)
	if f.command.Kind != "race" {
		f.require(f.engine.byID(sb.NativeID).Phase != schema.Running, 1, "a hold left its sandbox running")
	}
}

func (f *fleet) rename(sb drivers.Sandbox, name string) {
	f.tangled[sb.NativeID] = true
	f.engine.Change(sb.Name, func(sb *drivers.Sandbox) { sb.Name = name })
}

// copy defines a sandbox from another's description. Where the marker is part of that, it
// comes along as it is, as with a driver that cannot tell a copy from a rename.
func (f *fleet) copy(sb drivers.Sandbox, name string) {
	ctx := context.Background()
	twin := f.create(name, schema.Suspended, func(*drivers.Sandbox) {})
	f.tangled[twin.NativeID] = true
	if markers, _ := f.engine.Markers(ctx, sb); f.engine.Conditional && len(markers) > 0 {
		f.broken = errors.Join(f.broken, f.engine.Mark(ctx, drivers.Sandbox{Ref: twin}, markers))
		for _, h := range f.holds[sb.NativeID] {
			f.holds[twin.NativeID] = append(f.holds[twin.NativeID], &placedHold{id: h.id, state: schema.Closed})
		}
	}
}

// race holds a sandbox while the starts of an apply are on their way.
func (f *fleet) race(starter, holder *Reconciler, sb drivers.Sandbox) {
	f.engine.startDelay = time.Second
	var applying sync.WaitGroup
	applying.Go(func() { _, _ = starter.Converge(context.Background(), f.files(), Options{}) })
	time.Sleep(time.Second / 2)
	f.hold(holder, sb, false)
	applying.Wait()
	f.engine.startDelay = 0
	f.require(f.engine.byID(sb.NativeID).Phase != schema.Running, 1, "a start that a hold overtook was left running")
}

// deploy replaces a sandbox under a watcher, with the steps and pauses of Compose.
func (f *fleet) deploy(r *Reconciler, old drivers.Sandbox) {
	if old.Phase == schema.Missing || old.Exempt != "" || old.Transient != "" {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	files := f.files()
	watching.Go(func() {
		r.Watch(ctx, WatchConfig{Load: func(context.Context) schema.Desired { return files }, Surveyed: func(string, *Report) {}, Acted: func(*Report) {}})
	})
	step := func(pause time.Duration, do func()) {
		time.Sleep(pause)
		f.engine.mu.Lock()
		defer f.engine.mu.Unlock()
		do()
	}
	interim := "0123_" + old.Name
	step(2200*time.Millisecond, func() {
		f.deploying = true
		ref := f.create(interim, schema.Suspended, func(sb *drivers.Sandbox) { sb.Interim, sb.Exempt = true, "it is a deploy's temporary container" })
		f.tangled[ref.NativeID] = true
	})
	step(time.Second, func() { f.engine.setPhase(old, schema.Suspended) })
	step(time.Second, func() { f.engine.setPhase(old, schema.Missing) })
	step(time.Second, func() {
		f.engine.Change(interim, func(sb *drivers.Sandbox) { sb.Name, sb.Interim, sb.Exempt = old.Name, false, "" })
	})
	step(2*time.Second, func() { f.deploying = false })
	stop()
	watching.Wait()
}

func (f *fleet) require(ok bool, promise int, rule string) {
	if !ok {
		f.broken = cmp.Or(f.broken, fmt.Errorf("promise %d is broken: %s", promise, rule))
	}
}

func (f *fleet) has(sb drivers.Sandbox, like func(*placedHold) bool) bool {
	return slices.ContainsFunc(f.holds[sb.NativeID], like)
}

func isActive(h *placedHold) bool { return h.state == schema.Active }

// judge is the model. It hears of everything that a call does to any sandbox.
func (f *fleet) judge(what string, sb drivers.Sandbox) {
	f.log = append(f.log, "  "+what+" "+sb.Name)
	named := f.command.Name == sb.Name
	_, ownEntry := f.modes[sb.Name]
	required := slices.ContainsFunc(f.engine.ties, func(t tie) bool { return t.needed == sb.NativeID && t.kind == "requires" })
	switch what {
	case "start":
		overtaken := f.command.Kind == "race" && named
		f.require(overtaken || !f.has(sb, isActive), 1, "a held sandbox was started")
		f.require(!f.has(sb, func(h *placedHold) bool { return h.state == schema.Released }), 3, "a Released sandbox was started")
		mode := f.modes[sb.Name]
		if !ownEntry && sb.Exempt == "" && !f.tangled[sb.NativeID] {
			mode = f.group
		}
		f.require(mode != schema.ModeSuspended, 3, "a sandbox that is declared Suspended was started")
		f.require(sb.Exempt == "" || ownEntry || required || f.command.Kind == "resume" && named, 3, "a group's mode started an exempt member")
		f.require(f.command.Kind != "resume" || named || required, 3, "resume started another sandbox than the one named")
		f.require(!f.deploying, 3, "watch started a sandbox during a deploy")
	case "fail to start":
		f.failedStarts = append(f.failedStarts, sb.NativeID)
	case "delete":
		f.require(f.command.Kind == "delete" && named, 7, "delete removed another sandbox than the one named")
	case "stop", "kill":
		f.require(sb.Transient == "", 7, "a stop destroyed a sandbox")
		frozen := sb.Phase == schema.Paused && f.has(sb, isActive) && !f.has(sb, func(h *placedHold) bool { return isActive(h) && !h.freeze })
		plainHoldComes := named && slices.Contains([]string{"hold", "race", "set aside"}, f.command.Kind)
		f.require(!frozen || plainHoldComes || f.tangled[sb.NativeID], 7, "a stop ended a hold's freeze")
	}
}

func (f *fleet) judgeApply() {
	for nativeID := range f.holds {
		sb := f.engine.byID(nativeID)
		f.require(!f.has(sb, isActive) || sb.Phase != schema.Running, 6, "apply left a held sandbox running")
	}
	for _, t := range f.engine.ties {
		failed := slices.Contains(f.failedStarts, t.dependent)
		startedLater := f.engine.byID(t.needed).Phase == schema.Running && !slices.ContainsFunc(f.engine.ties, func(other tie) bool {
			return other.needed == t.needed && other.kind == "requires"
		})
		f.require(!failed || !startedLater, 6, "a sandbox was started before the one that it needs")
	}
}
