package evidence

import (
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sync/semaphore"

	"github.com/sandhold/sandhold/drivers"
)

// sink receives an exhibit's content. It never holds much more than twice fileBytes, because pour trims it.
type sink interface {
	io.Writer
	// trim cuts the content to fileBytes.
	trim(log bool) error
}

// pour copies an exhibit to its sink until the exhibit or ctx ends. If the copy is incomplete,
// cutShort says why. The error is set only if the sink failed.
func pour(ctx context.Context, e drivers.Exhibit, from io.Reader, to sink) (cutShort string, _ error) {
	if !e.Log {
		from = io.LimitReader(from, fileBytes+1)
	}
	seen := measure{log: e.Log}
	buffer, untrimmed := make([]byte, 32<<10), 0
	for {
		n, readErr := from.Read(buffer)
		seen.add(buffer[:n])
		if _, err := to.Write(buffer[:n]); err != nil {
			_ = to.trim(e.Log) // The write's error is the one to report.
			return why(err), err
		}
		ended := readErr != nil || e.Log && ctx.Err() != nil
		if untrimmed += n; seen.bytes > fileBytes && (ended || untrimmed > fileBytes-len(buffer)) {
			if err := to.trim(e.Log); err != nil {
				return why(err), err
			}
			untrimmed = 0
		}
		switch {
		case errors.Is(readErr, io.EOF):
			return seen.cutShort(), nil
		case ended && seen.cutShort() != "":
			return why(cause(ctx, readErr)) + ", and " + seen.cutShort(), nil
		case ended:
			return why(cause(ctx, readErr)), nil
		}
	}
}

// cause returns the reason why ctx ended, if it has, because err is then only a consequence.
// Otherwise it returns err.
func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// memory is a sink for a bundle, which has one file in hand at a time.
type memory []byte

func (m *memory) Write(p []byte) (int, error) {
	*m = append(*m, p...)
	return len(p), nil
}

func (m *memory) trim(log bool) error {
	*m = append((*m)[:0], fit(*m, log)...)
	return nil
}

// spool is a sink for a capture. Its file is open only during a write, so hundreds of logs
// that are being followed cost neither descriptors nor memory.
type spool struct {
	path  string
	turns *semaphore.Weighted
}

func (s spool) take() (release func()) {
	_ = s.turns.Acquire(context.Background(), 1) // What has been read is written even after an interrupt.
	return func() { s.turns.Release(1) }
}

func (s spool) Write(p []byte) (int, error) {
	defer s.take()()
	return appendTo(s.path, p)
}

func (s spool) trim(log bool) error {
	defer s.take()()
	content, err := os.ReadFile(s.path)
	if err != nil || len(content) <= fileBytes {
		return err
	}
	return os.WriteFile(s.path, fit(content, log), 0o600)
}

func appendTo(path string, p []byte) (int, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	n, err := file.Write(p)
	return n, errors.Join(err, file.Close())
}
