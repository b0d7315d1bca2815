package monitor

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/reconcile"
)

const (
	logLines = 8
	redraw   = 250 * time.Millisecond

	// The table is drawn on the terminal's alternate screen, with wrapping off. That keeps the user's
	// scrollback intact.
	enterScreen, leaveScreen = "\x1b[?1049h\x1b[?7l", "\x1b[?7h\x1b[?1049l"
	home, clearLine, clearOn = "\x1b[H", "\x1b[K", "\x1b[J"
)

// Screen shows a live table, and the latest lines of the log below it. Write the log to the Screen.
type Screen struct {
	mu   sync.Mutex
	tail []string
}

func (s *Screen) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tail = append(s.tail, strings.TrimSpace(string(line)))
	s.tail = s.tail[max(0, len(s.tail)-logLines):]
	return len(line), nil
}

func (s *Screen) log() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.tail)
}

// Show draws until ctx ends, and then leaves the end of the log on the terminal.
func (s *Screen) Show(ctx context.Context, m *Monitor, p render.Printer, height func() int) {
	terminal := p.Out
	fmt.Fprint(terminal, enterScreen)
	defer func() { fmt.Fprintln(terminal, leaveScreen+strings.Join(s.log(), "\n")) }()
	for {
		sandboxes, changed := m.Sandboxes()
		// Rows that do not fit are cut off, so held sandboxes come first.
		held := slices.DeleteFunc(slices.Clone(sandboxes), func(s reconcile.Status) bool { return !s.Held })
		sandboxes = slices.Concat(held, slices.DeleteFunc(sandboxes, func(s reconcile.Status) bool { return s.Held }))
		shown := sandboxes[:min(len(sandboxes), max(1, height()-logLines-5))]

		var page bytes.Buffer
		p.Out, p.Now = &page, time.Now()
		p.Linef("sandhold watch: showing %d of %s, %d held. Ctrl-C stops.", len(shown), words.Count(len(sandboxes), "sandbox", "sandboxes"), len(held))
		p.Linef("")
		p.Overview(shown)
		p.Linef("")
		page.WriteString(strings.Join(s.log(), "\n"))
		_, _ = io.WriteString(terminal, home+strings.ReplaceAll(page.String(), "\n", clearLine+"\n")+clearOn)

		time.Sleep(redraw)
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(5 * time.Second):
		}
	}
}
