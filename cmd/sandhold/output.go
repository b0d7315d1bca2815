package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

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
}

// conclude prints a run's result, and sets its exit code.
func (a *app) conclude(report *reconcile.Report, v view) { a.concludeAs(a.format, report, v) }

func (a *app) concludeAs(f format, report *reconcile.Report, v view) {
	a.concluded.Do(func() {
		a.code = exitCode(report)
		out := bufio.NewWriter(a.stdout)
		printer := a.printer(a.stdout)
		printer.Out = out
		var err error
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
		err = errors.Join(err, out.Flush())
		if err != nil {
			report.Problems = append(report.Problems, reconcile.Failed(fmt.Errorf("the output was not written: %w", err)).Problems...)
			a.code = exitCode(report)
		}
		a.printer(a.stderr).Problems(report.Problems)
	})
}

func (a *app) printer(w io.Writer) render.Printer {
	return render.Printer{Out: w, Now: a.now(), Color: a.fancy(w) && !a.noColor && a.getenv("NO_COLOR") == ""}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// fancy reports whether w can show colour and redraw lines.
func (a *app) fancy(w io.Writer) bool { return isTerminal(w) && a.getenv("TERM") != "dumb" }

// canAsk says why there is nobody to confirm with, if so.
func (a *app) canAsk(alternative string) error {
	if !isTerminal(a.stdin) {
		return fmt.Errorf("there is no terminal to ask on: pass --auto-approve%s", alternative)
	}
	return nil
}

// confirm asks on stderr, and fails unless the answer is yes.
func (a *app) confirm(ctx context.Context, question string) error {
	fmt.Fprintf(a.stderr, "\n%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // The end of input is a no.
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
	case word := <-answer:
		if word == "y" || word == "yes" {
			fmt.Fprintln(a.stderr)
			return nil
		}
	}
	return errors.New("not approved, so nothing was changed")
}
