package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

const (
	// A repeated alert gets the cached answer, without a look at the engine. A hold's ID stays
	// spent for good, so that answer is cached for long. Any other answer may change with the files
	// or the engine.
	spentAnswerLife = time.Hour
	otherAnswerLife = time.Second
	maxAnswers      = 20_000
)

// AlertOutcome is what became of an alert.
type AlertOutcome string

// The outcomes. Only AlertHeld changes anything. Only after AlertOverLimit and AlertUndecided is it
// worth sending the alert again.
const (
	AlertHeld       AlertOutcome = "held"         // its hold is recorded
	AlertRepeat     AlertOutcome = "repeat"       // it placed its hold earlier, and that hold may have ended since
	AlertResolved   AlertOutcome = "resolved"     // it is no longer firing
	AlertMalformed  AlertOutcome = "malformed"    // a required field or label is missing or wrong
	AlertNotFound   AlertOutcome = "not_found"    // it names no sandbox that exists
	AlertAmbiguous  AlertOutcome = "ambiguous"    // its name fits several sandboxes
	AlertNotOptedIn AlertOutcome = "not_opted_in" // the sandbox lacks holdOnAlert
	AlertTooOld     AlertOutcome = "too_old"      // it began before the sandbox was created
	AlertOverLimit  AlertOutcome = "over_limit"   // alerts have reached their limit for now
	AlertUndecided  AlertOutcome = "undecided"    // the files, the state or the engine failed
)

// AlertResult is the answer to an alert.
type AlertResult struct {
	Outcome AlertOutcome `json:"outcome"`
	// Name is the sandbox's, as in a [Change], if one was found.
	Name    string `json:"name,omitempty"`
	HoldID  string `json:"holdId,omitempty"`
	Message string `json:"message,omitempty"`
}

// AlerterConfig is what an [Alerter] works with.
type AlerterConfig struct {
	// Load returns the files as they are now. It is required.
	Load func(context.Context) schema.Desired
	// Limit is the most sandboxes that alerts may hold in ten minutes, and the most holds that
	// they may place on one. Default 10.
	Limit int
	// Acted, if set, gets the report of each hold once its stop has ended.
	Acted func(*Report)
}

// Alerter places the holds that alerts ask for. It is safe for concurrent use.
type Alerter struct {
	config  AlerterConfig
	life    context.Context
	end     context.CancelFunc
	limit   alertLimit
	answers *cache.LRUExpireCache
	asking  singleflight.Group
	// Each hold that is under way has a read lock on running, so that Close can wait for them all.
	running sync.RWMutex
}

// NewAlerter returns an Alerter whose stops go on until ctx ends, or it is closed.
func (r *Reconciler) NewAlerter(ctx context.Context, config AlerterConfig) *Alerter {
	a := &Alerter{config: config, answers: cache.NewLRUExpireCache(maxAnswers)}
	a.limit = alertLimit{store: r.store, most: cmp.Or(config.Limit, defaultAlertLimit), pending: map[alertHold]bool{}}
	a.life, a.end = context.WithCancel(state.Urgent(ctx))
	return a
}

// Close cuts short the stops that are under way, and waits for them. Their holds stay in force.
func (a *Alerter) Close() {
	a.end()
	a.running.Lock()
	defer a.running.Unlock()
}

// Hold acts on an alert. The Reconciler that is passed in supplies the actor and the bounds. Hold
// returns once the hold is recorded, while the stop goes on.
func (a *Alerter) Hold(as *Reconciler, alert Alert) AlertResult {
	if alert.Resolved {
		return AlertResult{Outcome: AlertResolved}
	}
	hold, suspects, err := alert.read()
	if err != nil {
		return AlertResult{Outcome: AlertMalformed, Message: err.Error()}
	}
	hold.Actor = as.request().Actor
	key := fmt.Sprintf("%q %q %q", as.bounds, hold.ID, suspects)
	var own AlertResult
	given, _, _ := a.asking.Do(key, func() (any, error) {
		if known, ok := a.answers.Get(key); ok {
			return known, nil
		}
		own = a.decide(as, alert, hold, suspects)
		next, life := own, otherAnswerLife
		if own.Outcome == AlertHeld || own.Outcome == AlertRepeat {
			next.Outcome, life = AlertRepeat, spentAnswerLife
		}
		a.answers.Add(key, next, life)
		return next, nil
	})
	return cmp.Or(own, given.(AlertResult))
}

// decide tries the suspects in order, and answers for the first that turns out to be a sandbox.
func (a *Alerter) decide(as *Reconciler, alert Alert, hold schema.Hold, suspects []suspect) (result AlertResult) {
	desired := a.config.Load(a.life)
	switch {
	case desired.Err != nil:
		return AlertResult{Outcome: AlertUndecided, Message: "the files have errors, so no sandbox is known to have holdOnAlert; send it again once they are mended"}
	case len(desired.Sandboxes) == 0:
		return AlertResult{Outcome: AlertNotOptedIn, Message: "the files declare no sandbox, so none has holdOnAlert"}
	}
	for _, s := range suspects {
		switch next := a.pursue(as, desired, alert, hold, s); {
		case next.HoldID != "":
			return next
		case result.Outcome == AlertUndecided: // An earlier suspect could not be checked, and may be the one that is meant.
		case next.Outcome == AlertNotFound, next.Outcome == AlertUndecided:
			result = next
		default:
			return next
		}
	}
	return result
}

// pursue surveys the suspect once, and uses those facts both to judge it and to hold it. It returns
// as soon as there is an answer, while the stop goes on in the background.
func (a *Alerter) pursue(as *Reconciler, desired schema.Desired, alert Alert, hold schema.Hold, s suspect) AlertResult {
	answered := make(chan AlertResult, 1)
	answer := func(result AlertResult) {
		select {
		case answered <- result:
		default:
		}
	}
	r := *as
	r.config.Progress = func(c Change) {
		if c.Action == schema.ActionHold && c.Outcome == schema.Done { // The state has it, and the marker has been tried.
			answer(AlertResult{Outcome: AlertHeld, Name: c.Name, HoldID: hold.ID})
		}
		as.config.Progress(c)
	}
	scope := survey.Scope{Names: []string{s.name}, Namespace: s.namespace, Urgent: true, Discover: true}
	a.running.RLock()
	go func() {
		defer a.running.RUnlock()
		answer(unanswered(r.eachChosen(a.life, desired, scope, func(found *survey.Survey, chosen []*rules.Facts) *Report {
			if len(chosen) == 0 {
				return &Report{Problems: found.Notices}
			}
			if result, refused := s.judge(chosen, hold.ID, alert.StartsAt); refused {
				answer(result)
				return &Report{}
			}
			return a.place(&r, found, chosen[0], hold, answer)
		})))
	}()
	return <-answered
}

// judge reports whether the alert must not hold the sandboxes that were found for the suspect. If
// so, it returns the answer that says why.
func (s suspect) judge(chosen []*rules.Facts, holdID string, began time.Time) (_ AlertResult, refused bool) {
	f := chosen[0]
	refuse := func(outcome AlertOutcome, format string, args ...any) (AlertResult, bool) {
		return AlertResult{Outcome: outcome, Name: f.Name(), Message: fmt.Sprintf(format, args...)}, true
	}
	switch {
	case len(chosen) > 1 || !f.Named:
		return AlertResult{Outcome: AlertAmbiguous, Message: s.name + " is a group, and an alert holds one sandbox"}, true
	case f.Seen.Phase == schema.Missing:
		return AlertResult{Outcome: AlertNotFound, Message: s.name + " does not exist"}, true
	case f.Knows(holdID):
		return AlertResult{Outcome: AlertRepeat, Name: f.Name(), HoldID: holdID}, true
	case f.Seen.Phase == schema.Unknown || f.MarkerErr != nil: // The marker may show that this hold was placed and released.
		return refuse(AlertUndecided, "it cannot be observed, so neither its age nor its holds are known; send the alert again")
	case !f.Declared.HoldOnAlert && f.Conflict != nil:
		return refuse(AlertUndecided, "it is not clear what the files say of it; send the alert again once its status shows no error")
	case !f.Declared.HoldOnAlert:
		return refuse(AlertNotOptedIn, "the files do not give it holdOnAlert: true")
	case began.Before(f.Seen.Created):
		return refuse(AlertTooOld, "the alert began at %s, before the sandbox was created at %s", rules.Stamp(began), rules.Stamp(f.Seen.Created))
	}
	return AlertResult{}, false
}

// place holds a sandbox, if the limit has room.
func (a *Alerter) place(r *Reconciler, found *survey.Survey, f *rules.Facts, hold schema.Hold, answer func(AlertResult)) *Report {
	leave, over, err := a.limit.enter(a.life, alertHold{alertedSandbox{f.Endpoint, f.Seen.Name}, hold.ID}, r.now())
	if err != nil {
		return Failed(err)
	} else if over != "" {
		answer(AlertResult{Outcome: AlertOverLimit, Name: f.Name(), Message: over})
		return r.tellOfLimit(f, over)
	}
	defer leave()
	request := r.commandRequest()
	done := r.run(a.life, batch.PlanHolds(a.life, found, []*rules.Facts{f}, func(f *rules.Facts) *rules.Plan { return rules.ForHold(f, request, hold) }))
	if a.config.Acted != nil {
		a.config.Acted(done)
	}
	return done
}

// tellOfLimit sends a notification that alerts are over their limit. It sends only one in each
// window of the limit, however many alerts a storm has.
func (r *Reconciler) tellOfLimit(f *rules.Facts, over string) *Report {
	heard := r.newCallbacks(func(*Report) {})
	if r.config.Notify != nil && r.told.first(topic{kind: NotifyAlertLimit, name: over}, alertWindow) {
		heard.notify.Send(r.newsOf(f, NotifyAlertLimit, "", "", over).Notification)
	}
	return heard.flush()
}

// unanswered derives an answer from the report, for when pursue ended without giving one.
func unanswered(done *Report) AlertResult {
	i := slices.IndexFunc(done.Problems, func(p Problem) bool { return p.Severity != Warning })
	if i < 0 {
		return AlertResult{Outcome: AlertUndecided, Message: "it is not known whether its hold was recorded; send the alert again"}
	}
	// The name is well-formed, so CodeInvalid can only mean that it fits several sandboxes or namespaces.
	outcomes := map[Code]AlertOutcome{CodeNotFound: AlertNotFound, CodeInvalid: AlertAmbiguous, CodeSpentHold: AlertRepeat}
	return AlertResult{Outcome: cmp.Or(outcomes[done.Problems[i].Code], AlertUndecided), Message: done.Problems[i].Error()}
}
