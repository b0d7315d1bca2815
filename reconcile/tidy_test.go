package reconcile_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// untidy is a back end whose tidying never ends.
type untidy struct {
	drivers.Driver
	begun atomic.Int32
}

func (u *untidy) Unwrap() drivers.Driver { return u.Driver }

func (u *untidy) Tidy(ctx context.Context) error {
	u.begun.Add(1)
	<-ctx.Done()
	return ctx.Err()
}

func (y *yard) makeUntidy() *untidy {
	u := &untidy{Driver: y.fake}
	y.Reconciler = y.over(func(schema.Target) drivers.Driver { return u })
	return u
}

func TestAnApplyTidiesLastAndOnlyWarnsIfThatTakesTooLong(t *testing.T) {
	inBubble(t, func(y *yard) {
		u := y.makeUntidy()
		desired := declaring(filing(y.add("box", ""), schema.Active))
		y.inBackground(func() {
			done, err := y.Converge(y.Context(), desired, reconcile.Options{})
			if err != nil || len(done.Problems) != 1 || done.Problems[0].Code != reconcile.CodeNotice {
				t.Errorf("the apply ended with %v and %+v", err, done.Problems)
			}
		})
		after(time.Millisecond)
		y.expect("box", schema.Suspended)
		after(time.Minute)
		if begun := u.begun.Load(); begun != 1 {
			t.Errorf("it tidied %d times", begun)
		}
	})
}

func TestNeitherAHoldNorAPlanTidies(t *testing.T) {
	inBubble(t, func(y *yard) {
		u := y.makeUntidy()
		desired := declaring(y.add("box", schema.ModeRunning))
		y.hold("box")
		_, err := y.Plan(y.Context(), desired, reconcile.Options{})
		y.must(err)
		if begun := u.begun.Load(); begun != 0 {
			t.Errorf("they tidied %d times", begun)
		}
	})
}

func TestWatchEnforcesANewHoldWhileItTidies(t *testing.T) {
	inBubble(t, func(y *yard) {
		u := y.makeUntidy()
		box := y.add("box", schema.ModeRunning)
		edit := y.watch(rarely(), declaring(box))
		after(time.Second)
		edit(declaring(filing(box, schema.Active)))
		after(time.Second)
		y.expect("box", schema.Suspended)
		if begun := u.begun.Load(); begun != 1 {
			t.Errorf("it began to tidy %d times", begun)
		}
	})
}
