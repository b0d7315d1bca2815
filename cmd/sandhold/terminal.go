package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sandhold/sandhold/internal/front/render"
)

func (a *app) printer(w io.Writer) render.Printer {
	return render.Printer{Out: w, Now: a.now(), Width: a.width(w), Color: a.fancy(w) && !a.noColor && a.getenv("NO_COLOR") == ""}
}

// width is $COLUMNS, or else the width of the terminal. It is 0 for a pipe or a file.
func (a *app) width(w io.Writer) int {
	if columns, err := strconv.Atoi(a.getenv("COLUMNS")); err == nil && columns >= 0 {
		return columns
	}
	if file, ok := w.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil {
			return columns
		}
	}
	return 0
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// fancy reports whether w can show colour and redraw lines.
func (a *app) fancy(w io.Writer) bool { return isTerminal(w) && a.getenv("TERM") != "dumb" }

// approvalFlag adds --auto-approve to a command that asks before it acts.
func approvalFlag(cmd *cobra.Command, approved *bool) {
	cmd.Flags().BoolVarP(approved, "auto-approve", "y", false, "go ahead without asking")
}

// canAsk returns an error if there is no terminal on which to ask for approval.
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
