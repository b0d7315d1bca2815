package rig

import (
	"syscall"
	"testing"
)

// Service is a [Daemon] that is one program.
type Service struct {
	start  func() *Server
	ping   func() error
	server *Server
}

// NewService returns a service that is down. It is up once start has run and ping succeeds.
func NewService(start func() *Server, ping func() error) *Service {
	return &Service{start: start, ping: ping}
}

// Down implements [Daemon].
func (s *Service) Down(testing.TB) {
	if s.server != nil {
		s.server.Stop()
		s.server = nil
	}
}

// Hang implements [Daemon].
func (s *Service) Hang(t testing.TB) {
	t.Helper()
	Must(t, s.server.Signal(syscall.SIGSTOP))
}

// Up implements [Daemon].
func (s *Service) Up(t testing.TB) {
	t.Helper()
	if s.server == nil {
		s.server = s.start()
	}
	Must(t, s.server.Signal(syscall.SIGCONT))
	Eventually(t, s.ping)
}
