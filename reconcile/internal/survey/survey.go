// Package survey finds the sandboxes that an operation is for. It joins what the files, the
// state and an engine say into the [rules.Facts] of each, and writes nothing.
package survey

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/internal/journal"
	"github.com/sandhold/sandhold/reconcile/internal/notes"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

// inspections is how many sandboxes a survey inspects at once.
const inspections = 8

// Scope says which sandboxes an operation is for. Package reconcile explains the first six fields.
type Scope struct {
	Names     []string
	Labels    func(map[string]string) bool
	Targets   []string
	Match     *schema.Match
	Namespace string
	PID       int
	// Discover is set by the operations that start and delete nothing by name, and so may search.
	// Names may then be bare names, IDs or pods, and PID may be set. The scope also includes the
	// engines that [Surveyor.Discover] offers.
	Discover bool
	// Strict makes it an error if one of those engines is installed but does not answer.
	Strict bool
	// Recall, if set, adds the targets on which the state has a hold for which Recall is true.
	Recall func(schema.Hold) bool
	// OnlyChosen is set if the operation acts only on the chosen sandboxes. The survey then does
	// not search for the holds of others.
	OnlyChosen bool
	// Everything chooses every sandbox, declared or not.
	Everything bool
	// Urgent looks at the named sandboxes alone, even if others may share their holds, and
	// does not read their leases.
	Urgent bool
	// StateOptional goes on with the markers alone if the state cannot be read.
	StateOptional bool
}

func (s Scope) partition() partition.ID { return partition.ID(s.Namespace) }

// check refuses a scope that chooses in two ways.
func (s Scope) check() error {
	selects := s.Labels != nil || s.Match != nil
	switch err := partition.CheckNamespace(s.Namespace); {
	case len(s.Names) > 0 && (selects || len(s.Targets) > 0 || s.PID != 0):
		return report.Problemf(report.CodeInvalid, "either name the sandboxes or select them, but not both")
	case s.PID != 0 && !s.Discover:
		return report.Problemf(report.CodeInvalid, "this takes a key or an address, and no process ID")
	case s.PID != 0 && (selects || s.Everything):
		return report.Problemf(report.CodeInvalid, "a process ID chooses one sandbox, so it takes no other way of choosing")
	case s.PID < 0:
		return report.Problemf(report.CodeInvalid, "%d is not a process ID", s.PID)
	case err != nil:
		return report.Problemf(report.CodeInvalid, "%v", err)
	}
	return nil
}

// Surveyor makes surveys. Its fields say where they may look.
type Surveyor struct {
	Store    journal.Store
	Backends *backend.Pool
	// Drivers, if there are any, are the only ones that a scope or the files may lead to.
	Drivers []schema.Driver
	Bounds  Bounds
	// Discover offers the user's own engines, for when there are no files.
	Discover bool
}

// Survey is what was found at one endpoint.
type Survey struct {
	Endpoint *Endpoint
	// Partitions are the parts of the engine that had to be looked at. Denied has the
	// cause for those that are forbidden, and Searched the namespaces that were covered.
	Partitions partition.Set
	Denied     map[string]error
	Searched   []string
	// Watched has the names to pass to the driver's Watch, to hear of changes to what was found.
	Watched []string
	// Unreachable is why the engine could not be observed.
	Unreachable error
	// NoState is why the state could not be read. The facts may then be used only to enforce holds.
	NoState error
	// Facts has the selected sandboxes, and the others that are declared or have a hold or an intent.
	Facts   []*rules.Facts
	Notices []report.Problem
	// Deployed are the sandboxes that belong to another tool's project, declared or not.
	Deployed []drivers.Sandbox

	surveyor Surveyor
	// listed has every name and alias in the Partitions. It is nil unless they were all listed.
	listed []string
	// quarries is set only within bounds, and incomplete only with bounds by label: see unfound.go.
	quarries   []quarry
	incomplete bool
	// nearMisses has the suggestion for each address that was asked for and not listed.
	nearMisses map[schema.Address]string
}

// Selected returns the facts of the sandboxes that the scope chooses.
func (s *Survey) Selected() []*rules.Facts {
	return slices.DeleteFunc(slices.Clone(s.Facts), func(f *rules.Facts) bool { return !f.Selected })
}

// Gone returns those of the keys whose sandboxes the survey would have seen, and did not.
func (s *Survey) Gone(keys []state.Key) []state.Key {
	if s.listed == nil || len(keys) == 0 {
		return nil
	}
	listed := slices.Sorted(slices.Values(s.listed))
	layout := s.Endpoint.Backend.Layout
	return slices.DeleteFunc(slices.Clone(keys), func(key state.Key) bool {
		_, exists := slices.BinarySearch(listed, layout.Qualify(key.Name))
		return exists || key.Endpoint != s.Endpoint.Backend.Info.Endpoint || !s.Partitions.Has(layout.Of(key.Name))
	})
}

// Affected returns the facts of the sandboxes that the scope does not choose, but that share
// a hold with one that it does.
func (s *Survey) Affected() []*rules.Facts {
	return slices.DeleteFunc(slices.Clone(s.Facts), func(f *rules.Facts) bool {
		return f.Selected || !slices.ContainsFunc(f.Namesakes, func(other *rules.Facts) bool { return other.Selected })
	})
}

// sources is a survey under way: what the state and the engine have said so far.
type sources struct {
	survey   *Survey
	endpoint *Endpoint
	backend  *backend.Backend
	scope    Scope
	bounds   Bounds
	store    journal.Store

	rows       []state.Hold
	intents    []schema.Event
	lastAction map[string]schema.Action
	snapshot   drivers.Snapshot
	boards     map[string]notes.Board
	// partial is set when only the sandboxes asked for were looked at.
	partial bool
	// firstIDs and firstMarkers are the native IDs and the markers that inspectAsked found before
	// the listing. A hold that was seen then still binds, even if its marker has been lost since
	// (promise 1).
	firstIDs     map[string]string
	firstMarkers []schema.Record
	images       images
	// searched has the partitions in which every marker was seen. alsoListed has those that the
	// engine listed beyond the survey's own. leftToPeers has those where the state has a hold that
	// a peer enforces.
	searched, alsoListed, leftToPeers partition.Set
	namespaceLabels                   map[string]map[string]string
	namespaceLabelsErr                error

	byName, byNativeID map[string]*rules.Facts
	// asked has the facts of the named sandboxes, by the name that the scope gave.
	asked map[string]*rules.Facts
}

// Survey gathers the facts at one endpoint. It fails only if the state cannot be read and the scope
// needs it. If the engine cannot be read, the sandboxes are Unknown.
func (s Surveyor) Survey(ctx context.Context, e *Endpoint, scope Scope) (*Survey, error) {
	if scope.Match != nil && scope.Namespace != "" {
		match := *scope.Match
		match.Namespace, scope.Match = scope.Namespace, &match
	}
	src := &sources{survey: &Survey{Endpoint: e, surveyor: s}, endpoint: e, backend: e.Backend, scope: scope, bounds: s.Bounds, store: s.Store}
	// The intents are read before the engine. A start that was under way then shows either as an
	// open intent, or in the sandbox's phase.
	src.readState(ctx, src.readIntents)
	if len(e.asked) > 0 && len(e.asked) <= inspections && len(e.askedGroups) == 0 {
		src.inspectAsked(ctx)
	}
	if !src.partial {
		src.readState(ctx, src.readAllHolds)
	}
	if src.survey.NoState != nil && !scope.StateOptional {
		return nil, src.survey.NoState
	}
	src.survey.Partitions = src.partitions()
	src.survey.Watched = src.survey.Partitions.Names()
	if len(src.survey.Partitions) == 0 { // Another endpoint handles the scope's namespace.
		return src.survey, nil
	}
	if !src.partial {
		src.observe(ctx)
	}
	src.resolveImages(ctx)
	src.readNamespaceLabels(ctx)
	src.noteNearMisses()
	src.join()
	src.confine()
	return src.survey, nil
}

// readState reads even after an interrupt, so that a hold can still be recorded.
func (s *sources) readState(ctx context.Context, read func(*state.Tx) error) {
	if s.survey.NoState == nil {
		s.survey.NoState = s.store.Read(context.WithoutCancel(ctx), read)
	}
}

func (s *sources) readIntents(tx *state.Tx) (err error) {
	s.intents, err = tx.Intents(s.backend.Info.Endpoint)
	return err
}

func (s *sources) readAllHolds(tx *state.Tx) (err error) {
	if s.rows, err = tx.Holds(); err != nil {
		return err
	}
	s.lastAction, err = tx.LastTransitions(s.backend.Info.Endpoint)
	return err
}

// readHoldsOf reads the holds and the last transition of only these sandboxes, so that the history
// of other sandboxes cannot delay a hold.
func (s *sources) readHoldsOf(tx *state.Tx, sandboxes []drivers.Sandbox) error {
	endpoint := s.backend.Info.Endpoint
	s.lastAction = map[string]schema.Action{}
	for _, sb := range sandboxes {
		rows, err := tx.HoldsOf(endpoint, sb.Name, sb.Alias, sb.NativeID)
		if err != nil {
			return err
		}
		s.rows = append(s.rows, rows...)
		if s.lastAction[sb.Name], err = tx.LastTransition(endpoint, sb.Name); err != nil {
			return err
		}
	}
	return nil
}

// inspectAsked inspects only the named sandboxes, which is quick however large the fleet is. If
// that is enough, it sets s.partial. A full listing is still needed if a sandbox is Missing,
// because it may have been renamed while held. Unless the scope is urgent, a listing is also needed
// if a sandbox has an open hold, because other sandboxes may share that hold.
func (s *sources) inspectAsked(ctx context.Context) {
	e := s.endpoint
	seen := make([]drivers.Sandbox, len(e.asked))
	markers := make([][]schema.Record, len(e.asked))
	boards := make([]notes.Board, len(e.asked))
	var group errgroup.Group
	for i, address := range e.asked {
		group.Go(func() (err error) {
			ref := drivers.Ref{Name: s.backend.Layout.Qualify(address.Name)}
			if at := slices.IndexFunc(e.Entries, func(entry *schema.Sandbox) bool { return entry.Address == address }); at >= 0 {
				ref.NativeID, _ = s.identify(e.Entries[at]) // The join reports a failure.
			}
			seen[i], err = s.backend.Follow(ctx, ref)
			if err != nil || seen[i].Phase == schema.Missing {
				return err
			}
			markers[i], err = s.backend.Markers(ctx, seen[i])
			if err == nil && !s.scope.Urgent {
				boards[i], err = s.backend.Notes(ctx, seen[i])
			}
			return err
		})
	}
	err := group.Wait()
	if errors.Is(err, drivers.ErrInvalidName) || errors.Is(err, drivers.ErrForbidden) && len(s.partitions()) > 1 {
		return // A listing shows that the name is Missing, or which of the partitions is forbidden.
	} else if err != nil && s.bounds.ByLabel() {
		return // The error may be about a sandbox outside the bounds, so use a listing instead.
	}
	s.readState(ctx, func(tx *state.Tx) error { return s.readHoldsOf(tx, seen) })
	records := slices.Concat(markers...)
	for _, row := range s.rows {
		records = append(records, row.Record)
	}
	holds := ledger.New(records)
	needsListing := func(sb drivers.Sandbox) bool {
		return sb.Phase == schema.Missing || !s.scope.Urgent && slices.ContainsFunc(holds.Binding(sb), rules.IsOpen)
	}
	if err == nil && slices.ContainsFunc(seen, needsListing) {
		s.firstIDs, s.firstMarkers = map[string]string{}, slices.Concat(markers...)
		for _, sb := range seen {
			s.firstIDs[sb.Name] = sb.NativeID
		}
		return
	}
	s.boards = map[string]notes.Board{}
	for i, sb := range seen {
		s.boards[sb.Name] = boards[i]
	}
	seen = slices.DeleteFunc(seen, func(sb drivers.Sandbox) bool {
		return err != nil && (sb.Phase == schema.Unknown || sb.Phase == schema.Missing)
	})
	s.snapshot = drivers.Snapshot{Sandboxes: seen, Markers: slices.Concat(markers...)}
	s.partial, s.survey.Unreachable = true, err
}

// identify returns the native ID that an entry has on an engine that creates sandboxes.
// It is empty if the engine cannot create this one.
func (s *sources) identify(entry *schema.Sandbox) (string, error) {
	if creator, ok := drivers.As[drivers.Creator](s.backend.Driver); ok {
		return creator.Identify(*entry)
	}
	return "", nil
}

// Complete inspects sandboxes whose listing left something out.
func (s *Survey) Complete(ctx context.Context, incomplete []*rules.Facts) {
	b := s.Endpoint.Backend
	var group errgroup.Group
	group.SetLimit(inspections)
	for _, f := range incomplete {
		group.Go(func() error {
			sb := drivers.Sandbox{Ref: f.Seen.Ref, Detail: "its target has stopped answering"}
			if !b.Unresponsive() {
				sb, _ = b.Follow(ctx, sb.Ref) // A failure shows as Unknown.
			}
			f.See(sb)
			return nil
		})
	}
	_ = group.Wait()
}
