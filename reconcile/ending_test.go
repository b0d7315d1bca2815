package reconcile

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

var onLab = Scope{Targets: []string{"lab"}}

func (m *laptop) closeHold(id string) ending {
	return m.ended(m.CloseHold(m.ctx, m.lab.files(), CloseRequest{Scope: Scope{Names: []string{"box"}}, ID: id}))
}

// holdAllAndRelease places and releases the hold h. It uses a machine with an empty state for each command.
func (p *pair) holdAllAndRelease() {
	const id = "h"
	m := p.laptop()
	m.ended(m.Hold(m.ctx, p.both(), HoldRequest{Scope: onLab, All: true, ID: id, Reason: "leak"}))
	m = p.laptop()
	m.ended(m.Release(m.ctx, p.both(), ReleaseRequest{All: true, ID: id}))
	p.effects = nil
}

func (p *pair) undo(id string) ending {
	m := p.laptop()
	return m.ended(m.Resume(m.ctx, p.both(), ResumeRequest{HoldID: id}))
}

func TestClosingStartsNothingUntilTheNextApply(t *testing.T) {
	inLab(t, schema.Running, schema.ModeRunning, func(l *lab, m *laptop) {
		m.hold("h")
		m.closeHold("h").want("HELD").says("release it first")
		m.release("h")
		m.closeHold("typo").want("UNKNOWN_HOLD")
		l.laptop().closeHold("h").want("close done")
		l.laptop().closeHold("h").want("")
		if phase := l.Get("box").Phase; phase != schema.Suspended {
			t.Errorf("after the close it is %s", phase)
		}
		m.ended(m.Converge(m.ctx, l.files(), Options{})).want("resume done")
	})
}

func TestUndoingAHoldStartsOnlyWhatItStopped(t *testing.T) {
	inPair(t, "depends_on", schema.Running, "", func(p *pair, _ *laptop) {
		p.Change("app", func(sb *drivers.Sandbox) { sb.Phase = schema.Suspended })
		p.holdAllAndRelease()
		p.undo("h").want("close done, close done, resume done")
		p.wantEffects("start box")
		p.undo("h").want("")
		p.undo("typo").want("UNKNOWN_HOLD")
	})
}

func TestUndoingAHoldStartsTiedSandboxesInOrder(t *testing.T) {
	for _, kind := range []string{"requires", "depends_on", "pid"} {
		inPair(t, kind, schema.Running, "", func(p *pair, _ *laptop) {
			p.holdAllAndRelease()
			if err := p.undo("h").Err(); err != nil {
				t.Error(err)
			}
			p.wantEffects("start box, start app")
		})
	}
}

func TestUndoingOneHoldLeavesEveryOther(t *testing.T) {
	inPair(t, "depends_on", schema.Running, "", func(p *pair, m *laptop) {
		p.engine.ties = nil
		p.holdAllAndRelease()
		m.hold("g")
		p.undo("h").says("held by g")
		p.wantEffects("start app")
		p.undo("g").says("release it first")
		m.release("g")
		p.undo("h").says("hold g is Released")
		p.undo("g").want("close done") // It was stopped when g was placed.
		p.wantEffects("")
		p.undo("h").want("resume done")
	})
}

func TestUndoingAHoldOfUnknownPastStartsNothing(t *testing.T) {
	inPair(t, "depends_on", schema.Suspended, "", func(p *pair, m *laptop) {
		old := schema.Record{Name: "box", Hold: schema.Hold{ID: "h", State: schema.Released}}
		if err := p.Mark(m.ctx, p.Get("box"), []schema.Record{old}); err != nil {
			t.Fatal(err)
		}
		done := p.undo("h")
		if done.Err() != nil || len(done.Problems) != 1 || !strings.Contains(done.Problems[0].Message, "it is not known whether it ran") {
			t.Errorf("its problems are %v", done.Problems)
		}
		p.wantEffects("")
	})
}

func TestAnOldHoldIsNotUndoneAgain(t *testing.T) {
	for name, since := range map[string]func(*pair, *laptop){
		"hours pass": func(*pair, *laptop) { time.Sleep(2 * time.Hour) },
		"it is stopped": func(p *pair, _ *laptop) {
			p.Change("box", func(sb *drivers.Sandbox) { sb.StoppedAt = time.Now() })
		},
		"it is held": func(_ *pair, m *laptop) {
			m.hold("g")
			m.release("g")
			m.closeHold("g")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inPair(t, "depends_on", schema.Running, "", func(p *pair, m *laptop) {
				p.holdAllAndRelease()
				p.undo("h")
				time.Sleep(time.Second)
				since(p, m)
				p.Change("box", func(sb *drivers.Sandbox) { sb.Phase = schema.Suspended })
				p.effects = nil
				if done := p.undo("h"); len(done.Problems) != 1 || !strings.Contains(done.Problems[0].Message, "h was closed") {
					t.Errorf("its problems are %v", done.Problems)
				}
				p.wantEffects("")
			})
		})
	}
}

func TestUndoingAHoldDoesNotStartASuccessor(t *testing.T) {
	inPair(t, "depends_on", schema.Running, "", func(p *pair, _ *laptop) {
		p.engine.ties = nil
		p.holdAllAndRelease()
		time.Sleep(time.Second)
		p.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Suspended, Created: time.Now()})
		p.undo("h")
		p.wantEffects("start app")
	})
}

// naming is a back end that has a name of its own for the caller.
type naming struct {
	drivers.Driver
	caller string
}

func (n naming) Caller(context.Context) (string, error) { return n.caller, nil }

func TestTheBackEndNamesWhoeverAppliesAPlanAndNotWhoeverMadeIt(t *testing.T) {
	inLab(t, schema.Running, "", func(l *lab, _ *laptop) {
		files := l.files()
		files.Sandboxes[0].Holds = []schema.DeclaredHold{{Hold: schema.Hold{ID: "h", Reason: "leak", Actor: "ana"}}}
		l.driver = naming{l.Fake, "reader"}
		reader := l.laptop()
		var saved bytes.Buffer
		plan, err := reader.Plan(reader.ctx, files, Options{})
		if err := errors.Join(err, plan.Save(&saved)); err != nil {
			t.Fatal(err)
		}
		l.driver = naming{l.Fake, "writer"}
		writer := l.laptop()
		plan, _ = writer.LoadPlan(writer.ctx, &saved, Options{})
		done, err := writer.Apply(writer.ctx, plan)
		if actor := done.Sandboxes[0].Holds[0].Actor; err != nil || actor != "ana (as writer)" {
			t.Errorf("the actor is %q, and the error %v", actor, err)
		}
	})
}
