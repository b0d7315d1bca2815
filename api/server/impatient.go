package server

import (
	"net/http"
	"time"
)

// impatient drops a client that stops reading. Its timeout applies to each write and not to the whole reply,
// because a stop may take minutes and a stream never ends.
func impatient(next http.Handler, patience time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		timed := timedWriter{w, http.NewResponseController(w), patience}
		defer timed.arm() // The server sends what is buffered after the handler returns.
		next.ServeHTTP(timed, r)
	})
}

// timedWriter ignores errors from setting a deadline: they mean that the next write fails.
type timedWriter struct {
	http.ResponseWriter
	control  *http.ResponseController
	patience time.Duration
}

func (w timedWriter) arm()    { _ = w.control.SetWriteDeadline(time.Now().Add(w.patience)) }
func (w timedWriter) disarm() { _ = w.control.SetWriteDeadline(time.Time{}) }

func (w timedWriter) Write(p []byte) (int, error) {
	w.arm()
	defer w.disarm()
	return w.ResponseWriter.Write(p)
}

func (w timedWriter) Flush() {
	w.arm()
	defer w.disarm()
	_ = w.control.Flush()
}
