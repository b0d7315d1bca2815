package main

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sandhold/sandhold/internal/base/relay"
	"github.com/sandhold/sandhold/internal/base/words"
	"github.com/sandhold/sandhold/internal/front/render"
	"github.com/sandhold/sandhold/schema"
)

// auditPatience is how long a finished run waits for the audit log to accept one event.
const auditPatience = 2 * time.Second

// auditLog appends events to a file. It opens the file anew for each event, so that the file can be rotated.
// If the file cannot be written, or a write blocks, the run fails at its end. No hold waits for the log.
type auditLog struct {
	path  string
	queue *relay.Queue[schema.Event]

	mu  sync.Mutex
	err error
}

func newAuditLog(path string) *auditLog {
	l := &auditLog{path: path}
	l.queue = relay.New(l.write, l.missed)
	return l
}

func (l *auditLog) append(e schema.Event) {
	if l.path != "" {
		l.queue.Send(e)
	}
}

func (l *auditLog) write(e schema.Event) {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		err = errors.Join(render.JSON(file, e, false), file.Close())
	}
	if err != nil {
		l.fail(err)
	}
}

func (l *auditLog) missed(count int) {
	l.fail(fmt.Errorf("%s did not take %s in time", l.path, words.Count(count, "event", "events")))
}

func (l *auditLog) fail(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = fmt.Errorf("the audit log lacks events, but sandhold history still has them: %w", cause)
}

// failure returns the latest error, and then forgets it.
func (l *auditLog) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.err
	l.err = nil
	return err
}

// close waits for the events that are still on their way, and returns the last failure.
func (l *auditLog) close() error {
	if count := l.queue.Flush(auditPatience); count > 0 {
		l.missed(count)
	}
	return l.failure()
}
