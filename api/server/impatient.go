package server

import (
	"net/http"
	"time"
)

// impatient drops a client that stops reading. It limits each write and not the whole
// reply, since a stop may take minutes and a stream has no end.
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
