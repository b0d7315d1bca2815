package reconcile

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/evidence"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/internal/survey"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

// EvidenceRequest names one sandbox.
type EvidenceRequest struct {
	Name string
	// Namespace is as in [Scope].
	Namespace string
}

// Evidence writes a tar.gz of what is known of a sandbox: the captures of its holds, what its
// engine tells now, and its history. What cannot be had is listed in the archive's
// manifest.json and in the report, and is no error. After an error the archive is incomplete.
// It changes nothing.
func (r *Reconciler) Evidence(ctx context.Context, desired schema.Desired, req EvidenceRequest, archive io.Writer) (*Report, error) {
	if req.Name == "" {
		return conclude(problem(CodeInvalid, "name a sandbox"))
	}
	files := asWarnings(r.validate(desired))
	var chosen []batch.Batch
	var mu sync.Mutex
	scope := survey.Scope{Names: []string{req.Name}, Namespace: req.Namespace, Discover: true}
	sought := r.eachChosen(ctx, desired, scope, func(found *survey.Survey, sandboxes []*rules.Facts) *Report {
		b := batch.Plan(ctx, found, sandboxes, func(f *rules.Facts) *rules.Plan { return rules.Leave(f, r.commandRequest(), nil) })
		mu.Lock()
		defer mu.Unlock()
		for _, p := range b.Plans {
			chosen = append(chosen, b.With(p))
		}
		if len(b.Plans) == 0 {
			return b.Conclude()
		}
		return &Report{}
	})
	isGroup := slices.ContainsFunc(desired.Sandboxes, func(s schema.Sandbox) bool { return s.Key == req.Name && s.Match != nil })
	switch {
	case sought.Err() != nil:
		return conclude(files, sought)
	case isGroup || len(chosen) != 1:
		return conclude(files, problem(CodeInvalid, "%s is a group, and a bundle is of one sandbox; name a member by its address", req.Name))
	}
	return conclude(files, sought, r.bundle(ctx, desired, chosen[0], archive))
}

func (r *Reconciler) bundle(ctx context.Context, desired schema.Desired, b batch.Batch, archive io.Writer) *Report {
	p := b.Plans[0]
	f := &p.Facts
	timeline, _ := r.Timeline(ctx, desired, Scope{Names: []string{f.Address.String()}}, schema.HistoryFilter{}) // If this fails, reading a page returns the error.
	if f.Seen.Phase == schema.Missing && len(f.Holds) == 0 {
		if events, _, _ := timeline.Page(ctx, "", 1); len(events) == 0 {
			return problem(CodeNotFound, "%s does not exist, and nothing is recorded of it", f.Address)
		}
	}
	status := rules.ForStatus(p.Found, r.request(), rules.Files{Broken: desired.Err != nil}).Status(f)
	saved, err := r.evidence.Bundle(ctx, archive, evidence.Subject{
		Driver: b.Survey.Endpoint.Backend.Driver, Facts: f, Request: p.Request, OwnOnly: r.bounds.ByLabel(), Timeout: r.config.Timeouts.Call,
		Records: []drivers.Exhibit{statusExhibit(status), historyExhibit(timeline)},
	})
	if err != nil {
		return Failed(fmt.Errorf("the bundle was not written: %w", err))
	}
	return &Report{Sandboxes: []Status{status}, Evidence: []Evidence{saved}}
}

func statusExhibit(status Status) drivers.Exhibit {
	return drivers.Exhibit{File: "status.json", About: "the status", Open: func(context.Context) (io.ReadCloser, error) {
		encoded, err := json.MarshalIndent(status, "", "  ")
		return io.NopCloser(bytes.NewReader(append(text.JSON(encoded), '\n'))), err
	}}
}

// historyExhibit returns the history as a file with one event on each line.
func historyExhibit(timeline *Timeline) drivers.Exhibit {
	write := func(ctx context.Context, to io.Writer) error {
		lines := bufio.NewWriter(to)
		for from := ""; ; {
			events, next, err := timeline.Page(ctx, from, historyPage)
			if err != nil {
				return err
			}
			for _, event := range events {
				encoded, err := json.Marshal(event)
				if err != nil {
					return err
				}
				fmt.Fprintf(lines, "%s\n", text.JSON(encoded))
			}
			if err := lines.Flush(); err != nil || next == "" {
				return err
			}
			from = next
		}
	}
	return drivers.Exhibit{File: "history.jsonl", About: "the history", Log: true, Open: func(ctx context.Context) (io.ReadCloser, error) {
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(write(ctx, writer)) }()
		return reader, nil
	}}
}

// forecast reports what a batch would do, and what its holds would save before their stops.
func forecast(b batch.Batch, locker *evidence.Locker) *Report {
	return report.Merge(b.Forecast(), locker.Foresee(b.Survey.Endpoint.Backend.Driver, b.Plans))
}
