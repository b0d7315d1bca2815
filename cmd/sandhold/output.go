package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
)

const (
	exitDone        = 0
	exitError       = 1
	exitPending     = 2
	exitUnconfirmed = 3
	exitRefused     = 4
)

func exitCode(report *reconcile.Report) int {
	has := map[reconcile.Severity]bool{}
	for _, p := range report.Problems {
		has[p.Severity] = true
	}
	switch {
	case has[reconcile.Unconfirmed]:
		return exitUnconfirmed
	case has[reconcile.Failure]:
		return exitError
	case has[reconcile.Refusal]:
		return exitRefused
	}
	return exitDone
}

// document is what --output json prints, for every command and also on failure.
type document struct {
	FormatVersion int `json:"formatVersion"`
	*reconcile.Report
	// Result is what a command has to say beyond sandboxes and changes.
	Result any `json:"result,omitempty"`
}

// view is how a command shows its report.
type view struct {
	text func(render.Printer)
	// heading starts the summary in Markdown.
	heading string
	// markdown, if set, prints the Markdown of what is not a plan.
	markdown func(render.Printer)
	// events are read while they are printed.
	events *eventStream
	result any
	// cutShort is set if a signal or --timeout has left work undone. It is the first error shown.
	cutShort error
}

// conclude prints a run's result, and sets its exit code.
func (a *app) conclude(report *reconcile.Report, v view) { a.concludeAs(a.format, report, v) }

// screenful is the length, in lines, of a result that may push the errors above it out of sight.
const screenful = 20

// concludeAs prints the errors, then the result, and then the warnings.
func (a *app) concludeAs(f format, report *reconcile.Report, v view) {
	a.concluded.Do(func() {
		a.code = exitCode(report)
		stderr := a.printer(a.stderr)
		errs, warnings := render.SplitWarnings(report.Problems)
		errs = append(reconcile.Failed(v.cutShort).Problems, errs...)
		stderr.Problems(errs)

		stdout := &lineCounter{Writer: a.stdout}
		unwritten := a.show(stdout, f, report, v)
		stderr.Problems(warnings)
		if len(errs) > 0 && stdout.lines > screenful && isTerminal(a.stdout) {
			stderr.Paragraph("There were errors. They are at the top of this output.")
		}
		if unwritten != nil {
			failed := reconcile.Failed(fmt.Errorf("the output was not written: %w", unwritten))
			stderr.Problems(failed.Problems)
			a.code = exitCode(&reconcile.Report{Problems: append(failed.Problems, report.Problems...)})
		}
	})
}

// show writes the result in the format that was asked for.
func (a *app) show(stdout io.Writer, f format, report *reconcile.Report, v view) (err error) {
	out := bufio.NewWriter(stdout)
	printer := a.printer(a.stdout)
	printer.Out = out
	switch {
	case f == asJSON && v.events != nil:
		err = render.JSONWithEvents(out, document{render.FormatVersion, report, v.result}, v.events.all)
	case f == asJSON:
		err = render.JSON(out, document{render.FormatVersion, report, v.result}, true)
	case f == asMarkdown && v.markdown != nil:
		v.markdown(printer)
	case f == asMarkdown:
		printer.Markdown(report, v.heading)
	case v.text != nil:
		v.text(printer)
	}
	if v.events != nil {
		err = errors.Join(err, v.events.err)
	}
	return errors.Join(err, out.Flush())
}

type lineCounter struct {
	io.Writer
	lines int
}

func (c *lineCounter) Write(written []byte) (int, error) {
	c.lines += bytes.Count(written, []byte("\n"))
	return c.Writer.Write(written)
}
