// Package webhook posts notifications to a URL, such as a chat's incoming webhook. The URL is a
// secret, so no error has any part of it.
package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sandhold/sandhold/internal/base/wait"
	"github.com/sandhold/sandhold/reconcile"
)

const (
	// gather is how long a notification waits for others that can share its message. pace is the shortest time
	// between two messages, since Slack accepts about one a second.
	gather = 200 * time.Millisecond
	pace   = 2 * time.Second
	// A message gets this many tries, each of at most tryTimeout.
	tries      = 3
	tryTimeout = 5 * time.Second
)

var errNoAnswer = errors.New("it did not answer in time")

// Webhook is safe for concurrent use. It has a goroutine only while notifications wait.
type Webhook struct {
	url    string
	client http.Client
	// closing is cancelled when Close is called. life is cancelled when Close stops waiting.
	closing, life context.Context
	hurry, giveUp context.CancelFunc

	mu   sync.Mutex
	next message
	// idle is closed when the sending goroutine ends. It is nil while no such goroutine runs.
	idle   chan struct{}
	unsent int
	cause  error
}

// New does not contact the URL. If the URL is not valid, each message fails later.
func New(url string) *Webhook {
	w := &Webhook{url: url}
	// Follow no redirect: that would drop the body, and still look like a success.
	w.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	w.client.Timeout = tryTimeout
	w.life, w.giveUp = context.WithCancel(context.Background())
	w.closing, w.hurry = context.WithCancel(w.life)
	return w
}

// Send queues a notification, and returns at once.
func (w *Webhook) Send(n reconcile.Notification) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.next.add(n)
	if w.idle == nil {
		w.idle = make(chan struct{})
		go w.drain()
	}
}

func (w *Webhook) drain() {
	for pause := gather; ; pause = pace {
		_ = wait.For(w.closing, pause)
		m := w.take()
		if m.count() == 0 {
			return
		}
		if err := w.post(m.encode()); err != nil {
			w.mu.Lock()
			w.unsent, w.cause = w.unsent+m.count(), err
			w.mu.Unlock()
		}
	}
}

// take removes and returns the pending notifications. If there are none, the sending goroutine must end.
func (w *Webhook) take() message {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := w.next
	w.next = message{}
	if m.count() == 0 {
		close(w.idle)
		w.idle = nil
	}
	return m
}

func (w *Webhook) post(body []byte) error {
	if u, err := url.Parse(w.url); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("it is not an http:// or https:// URL")
	}
	var last error
	_, _ = backoff.Retry(w.life, func() (struct{}, error) {
		last = w.try(body)
		return struct{}{}, last
	}, backoff.WithMaxTries(tries), backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: gather, Multiplier: 4, MaxInterval: pace}))
	return last
}

func (w *Webhook) try(body []byte) error {
	request, err := http.NewRequestWithContext(w.life, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	status := response.StatusCode
	err = fmt.Errorf("it answered %d %s", status, http.StatusText(status))
	switch {
	case status < http.StatusMultipleChoices:
		return nil
	case status < http.StatusInternalServerError && status != http.StatusTooManyRequests:
		return backoff.Permanent(err)
	}
	return err
}

// withoutURL replaces an error with a fixed text, because even the URL's host may be secret.
func withoutURL(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host cannot be found")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not trusted")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return errNoAnswer
	}
	return errors.New("the request failed before there was an answer")
}

// Unsent returns how many notifications have been lost since it was last called, and the last cause.
func (w *Webhook) Unsent() (count int, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	count, cause = w.unsent, w.cause
	w.unsent, w.cause = 0, nil
	return count, cause
}

// Close sends the pending notifications at once, and waits at most patience for that.
func (w *Webhook) Close(patience time.Duration) {
	defer w.giveUp()
	defer time.AfterFunc(patience, w.giveUp).Stop()
	w.hurry()
	w.mu.Lock()
	idle := w.idle
	w.mu.Unlock()
	if idle != nil {
		<-idle
	}
}
