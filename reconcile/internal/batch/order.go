package batch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/transition"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

const (
	// markersAtOnce is how many markers are written at once while the engine keeps up.
	markersAtOnce = 16
	// markersFirst is the longest that a hold's stop waits for the markers of other sandboxes.
	markersFirst = time.Second
	// linksPatience is the longest that a hold's stop waits to learn what depends on its sandbox.
	linksPatience = 3 * time.Second
	// linksLife is how long the links that a plan was made with are taken as current.
	linksLife = 2 * time.Second
)

// task is one transition of a batch.
type task struct {
	plan       *rules.Plan
	transition *transition.Transition
	// after are the tasks that must end first. result is set when done is closed.
	after  []*task
	done   chan struct{}
	result rules.Result
}

// runTransitions runs the batch's transitions. Held sandboxes run apart from the rest, and wait for
// no other work (promise 8). The rest share the slots, and run in the order that their links
// require. The report lists the evidence that the holds saved.
func (r Runner) runTransitions(ctx context.Context, b Batch) (map[*rules.Plan]rules.Result, *report.Report) {
	ctx, stopListening := context.WithCancel(ctx)
	defer stopListening()
	waker := r.waker(ctx, b)
	b = b.Only((*rules.Plan).NeedsTransition)
	tasks := map[*rules.Plan]*task{}
	var held, stops, starts []*task
	for _, p := range b.Plans {
		t := &task{plan: p, transition: transition.New(r.Transitions, b.Survey.Endpoint.Backend, waker, p), done: make(chan struct{})}
		tasks[p] = t
		switch {
		case p.Facts.Held():
			held = append(held, t)
		case p.Starts():
			starts = append(starts, t)
		default:
			stops = append(stops, t)
		}
	}
	for p, before := range rules.Prerequisites(b.Plans) {
		for _, first := range before {
			tasks[p].after = append(tasks[p].after, tasks[first])
		}
	}

	var running sync.WaitGroup
	<-runHolds(state.Urgent(ctx), b, held, &running)
	runRest(ctx, b, slices.Concat(stops, starts), r.NewSlots(), &running)
	running.Wait()
	results := map[*rules.Plan]rules.Result{}
	for p, t := range tasks {
		results[p] = t.result
	}
	return results, endCaptures(slices.Concat(held, stops, starts))
}

// endCaptures ends the tasks' captures. It runs after all the stops, so that waiting for one
// sandbox's log does not keep a slot from another sandbox.
func endCaptures(tasks []*task) *report.Report {
	saved := make([]*report.Report, len(tasks))
	var ending sync.WaitGroup
	for i, t := range tasks {
		ending.Go(func() { saved[i] = t.transition.EndCapture() })
	}
	ending.Wait()
	return report.Merge(saved...)
}

// runHolds writes every marker, and then stops every sandbox. It returns a channel that is closed
// when the stops begin.
func runHolds(ctx context.Context, b Batch, held []*task, running *sync.WaitGroup) <-chan struct{} {
	marked, allMarked := context.WithTimeout(ctx, markersFirst)
	// With few markers, the links are read at the same time, so they add little to the time of a
	// hold. With many markers, the links are read afterwards, because they would slow the markers
	// down.
	var links map[string]rules.Links
	linked := make(chan struct{})
	running.Go(func() {
		defer close(linked)
		if len(held) > markersAtOnce {
			<-marked.Done()
		}
		bounded, cancel := context.WithTimeout(ctx, linksPatience)
		defer cancel()
		links = currentLinks(bounded, b, held)
	})
	early, marking, stopping := semaphore.NewWeighted(markersAtOnce), NewHoldSlots(), NewHoldSlots()
	var unmarked sync.WaitGroup
	unmarked.Add(len(held))
	mark := func(t *task) {
		defer unmarked.Done()
		t.transition.BeginCapture(ctx)
		defer acquire(marked, early, 1)() // Slow markers delay the others by at most markersFirst.
		defer marking.TakeOne(ctx)()
		t.transition.Mark(ctx)
	}
	for _, t := range held {
		running.Go(func() {
			mark(t)
			<-marked.Done()
			<-linked
			defer stopping.TakeOne(ctx)()
			t.finish(ctx, links)
		})
	}
	running.Go(func() {
		unmarked.Wait()
		allMarked()
	})
	return marked.Done()
}

// runRest begins each task once it has a slot, and the tasks before it have ended.
func runRest(ctx context.Context, b Batch, rest []*task, slots Slots, running *sync.WaitGroup) {
	links := currentLinks(ctx, b, rest)
	for _, t := range rest {
		if len(t.after) == 0 {
			release := slots.Take(ctx, t.plan)
			running.Go(func() {
				defer release()
				t.finish(ctx, links)
			})
			continue
		}
		running.Go(func() {
			for _, first := range t.after {
				<-first.done
				if start, starts := rules.Find(first.result.Steps, rules.Start); starts && start.Outcome != schema.Done {
					t.transition.Forbid(fmt.Errorf("not resumed: it needs %s, which did not start", first.plan.Facts.Name()))
				}
			}
			defer slots.Take(ctx, t.plan)()
			t.finish(ctx, links)
		})
	}
}

func (t *task) finish(ctx context.Context, links map[string]rules.Links) {
	defer close(t.done)
	t.result = t.transition.Finish(ctx, links)
}

// currentLinks reads the tasks' links, unless the batch has just been planned with them.
func currentLinks(ctx context.Context, b Batch, tasks []*task) map[string]rules.Links {
	var of []drivers.Sandbox
	for _, t := range tasks {
		if t.plan.NeedsLinks() && time.Since(b.linked) > linksLife {
			of = append(of, t.plan.Facts.Seen)
		}
	}
	return b.Survey.Links(ctx, of)
}

func (r Runner) waker(ctx context.Context, b Batch) *backend.Waker {
	if r.Waker != nil {
		return r.Waker
	}
	waker := &backend.Waker{}
	if watcher, ok := drivers.As[drivers.Watcher](b.Survey.Endpoint.Backend.Driver); ok {
		//nolint:errcheck // Polling finds whatever the events would have.
		waker.Listen = func() { go watcher.Watch(ctx, b.Survey.Watched, waker.Wake) }
	}
	return waker
}
