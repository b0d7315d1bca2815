package reconcile

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sandhold/sandhold/schema"
)

// TestSimulation plays random scenarios on real reconcilers and states, and has the model
// judge what they did. A failure shrinks, and prints the -rapid.seed that replays it.
func TestSimulation(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s := scenarios().Draw(t, "scenario")
		dir, err := os.MkdirTemp(root, "") //nolint:usetesting // One for each scenario, removed as it ends.
		if err != nil {
			t.Fatal(err)
		}
		defer os.RemoveAll(dir)

		var log []fact
		rapid.SyncTest(t, func(*rapid.T) { log, err = play(s, dir) })
		if err != nil {
			t.Fatal(err)
		}
		if at, broken := judgeLog(log, s.conditional); broken != nil {
			for _, f := range log[:at+1] {
				t.Log(f)
			}
			t.Fatal(broken)
		}
	})
}

// scenario is everything that happens in one simulation. Playing it involves no chance.
type scenario struct {
	conditional bool
	machines    int
	// transient makes the last sandbox one that a stop would destroy.
	transient bool
	phases    [len(simBoxes)]schema.Phase
	modes     [len(simBoxes)]schema.Mode
	// settling is how long a sandbox is Starting or Stopping.
	settling time.Duration
	moves    []move
}

// Few sandboxes and hold IDs make for many collisions. The hold f asks for a freeze.
const simBoxes = "ab"

// move is a command, an edit of the files, or something that befalls the back end.
type move struct {
	kind    string
	machine int
	box     string
	hold    string
	state   schema.HoldState
	mode    schema.Mode
	policy  schema.ShutdownPolicy
	// behind is how many versions of the files a checkout lacks, or a revert goes back.
	behind int
	// span is how long a watch lasts, a plan waits for approval, or a shutdown time is off.
	span   time.Duration
	faults []fault
	// pause is the time until the next move. Zero waits for the commands under way.
	pause time.Duration
}

// fault befalls a command's nth call of a method, on each sandbox.
type fault struct {
	kind, method string
	nth          int
	delay        time.Duration
}

func (s scenario) GoString() string {
	var text strings.Builder
	fmt.Fprintf(&text, "conditional %t, %d machines, transient %t, phases %v, modes %q, settling %s",
		s.conditional, s.machines, s.transient, s.phases, s.modes, s.settling)
	for _, m := range s.moves {
		fmt.Fprintf(&text, "\n%+v", m)
	}
	return text.String()
}

// oneOf draws from values, which shrink towards the first. Repeating one makes it likelier.
func oneOf[T any](t *rapid.T, values ...T) T {
	// Rapid favours small numbers. Bit by bit, every value gets its share.
	i := 0
	for range 10 {
		if i *= 2; rapid.Bool().Draw(t, "bit") {
			i++
		}
	}
	return values[i*len(values)>>10]
}

func scenarios() *rapid.Generator[scenario] {
	const ms = time.Millisecond
	delay := func(t *rapid.T) time.Duration { return oneOf(t, 20*ms, 300*ms, 1500*ms, 4000*ms) }
	mode := func(t *rapid.T) schema.Mode {
		return oneOf(t, schema.ModeRunning, schema.ModeRunning, schema.ModeRunning, schema.ModeSuspended, "")
	}
	faults := rapid.Custom(func(t *rapid.T) fault {
		return fault{
			kind:   oneOf(t, "slow request", "slow request", "slow reply", "refused", "down", "lost reply", "late", "hung", "stale", "killed", "interrupted"),
			method: oneOf(t, "Resume", "Resume", "Resume", "Suspend", "Mark", "Markers", "Inspect", "Inspect", "Observe", "Write", "Delete", "DisarmRevival"),
			nth:    oneOf(t, 0, 0, 0, 1, 2),
			delay:  delay(t),
		}
	})
	moves := rapid.Custom(func(t *rapid.T) move {
		return move{
			kind: oneOf(t, "apply", "apply", "apply", "apply", "apply", "hold", "hold", "hold", "release", "release", "close", "resume", "resume", "resume",
				"suspend", "delete", "plan", "apply saved", "apply later", "apply selected", "status", "history", "watch", "hold without files",
				"edit mode", "edit mode", "edit hold", "edit hold", "edit expiry", "undeclare", "break files", "revert",
				"outside start", "outside stop", "outside pause", "outside failure", "lose markers", "recreate", "wipe state",
				"race", "race", "race", "freeze at the prompt"),
			machine: oneOf(t, 0, 1, 2),
			box:     oneOf(t, "a", "a", "a", "b"),
			hold:    oneOf(t, "h", "h", "h", "g", "f"),
			state:   oneOf(t, schema.Active, schema.Released, schema.Closed),
			mode:    mode(t),
			policy:  oneOf(t, schema.Retain, schema.Delete),
			behind:  oneOf(t, 0, 0, 0, 0, 1, 2, 5),
			span:    delay(t),
			faults:  rapid.SliceOfN(faults, 0, 3).Draw(t, "faults"),
			pause:   oneOf(t, 0, 0, 0, 0, 1*ms, 5*ms, 12*ms, 30*ms, 500*ms),
		}
	})
	return rapid.Custom(func(t *rapid.T) scenario {
		s := scenario{
			conditional: oneOf(t, false, true),
			machines:    oneOf(t, 2, 3),
			transient:   oneOf(t, false, false, false, true),
			settling:    oneOf(t, 0, 0, 50*ms, 1200*ms),
		}
		for i := range simBoxes {
			s.phases[i], s.modes[i] = oneOf(t, schema.Suspended, schema.Running), mode(t)
		}
		for range 3 { // Rapid's slices are short, and three make a longer one that still shrinks to nothing.
			for _, m := range rapid.SliceOfN(moves, 0, 12).Draw(t, "moves") {
				s.moves = append(s.moves, m.spelledOut(t)...)
			}
		}
		return s
	})
}

// spelledOut turns a race into its moves: a hold that comes while a start or a delete is on
// its way, or a freeze while a suspend waits for approval. Chance alone seldom lines them up.
func (m move) spelledOut(t *rapid.T) []move {
	const ms = time.Millisecond
	if m.kind == "freeze at the prompt" {
		m.kind, m.hold = "hold", "f"
		waiting := move{kind: "apply later", machine: oneOf(t, 0, 1, 2), span: 1500 * ms, pause: 30 * ms}
		return []move{{kind: "edit mode", box: m.box, mode: schema.ModeSuspended}, {kind: "outside start", box: m.box}, waiting, m}
	}
	if m.kind != "race" {
		return []move{m}
	}
	method := oneOf(t, "Resume", "Resume", "Resume", "Delete")
	setUp := move{kind: "edit mode", box: m.box, mode: schema.ModeRunning}
	if method == "Delete" {
		setUp = move{kind: "edit expiry", box: m.box, policy: schema.Delete}
	}
	runner := move{kind: oneOf(t, "apply", "apply", "resume", "watch"), machine: oneOf(t, 0, 1, 2), box: m.box, span: m.span}
	runner.faults = []fault{{kind: oneOf(t, "slow request", "slow request", "slow reply", "late", "killed"), method: method, delay: oneOf(t, 300*ms, 1500*ms)}}
	runner.pause = oneOf(t, 1*ms, 5*ms, 12*ms, 30*ms, 200*ms)
	m.kind = "hold"
	return []move{setUp, {kind: "outside stop", box: m.box}, runner, m}
}
