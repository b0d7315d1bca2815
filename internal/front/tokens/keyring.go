package tokens

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// ErrUnknown means that no token has the secret.
var ErrUnknown = errors.New("the token is wrong, or has been revoked")

// Keyring looks tokens up for a server. Every call checks whether the file has changed, so a revocation takes
// effect at once. The file is read again only after a change.
type Keyring struct {
	file    File
	reading sync.Mutex
	latest  atomic.Pointer[snapshot]
}

// Keyring returns a keyring for the file. It reads nothing yet.
func (f File) Keyring() *Keyring { return &Keyring{file: f} }

// snapshot is the file's content at one moment.
type snapshot struct {
	version version
	takenAt time.Time
	byHash  map[string]*Token
}

// Find returns the token with this secret, even if it has expired. The caller must not change the token.
// Timing reveals nothing about any secret, because the time that Find takes depends only on the hash.
func (k *Keyring) Find(secret string) (*Token, error) {
	current, err := k.current()
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(secret))
	var digits [2 * sha256.Size]byte
	hex.Encode(digits[:], sum[:])
	if token := current.byHash[string(digits[:])]; token != nil {
		return token, nil
	}
	return nil, ErrUnknown
}

func (k *Keyring) current() (*snapshot, error) {
	if s := k.latest.Load(); s != nil && s.version.settledBy(s.takenAt) && s.version == k.file.version() {
		return s, nil
	}
	asked := time.Now()
	k.reading.Lock()
	defer k.reading.Unlock()
	if s := k.latest.Load(); s != nil && s.takenAt.After(asked) { // Requests that wait together share one reading.
		return s, nil
	}
	// The version is taken first, so that a change during the reading causes another reading.
	s := &snapshot{takenAt: time.Now(), version: k.file.version(), byHash: map[string]*Token{}}
	entries, err := k.file.read()
	if err != nil {
		return nil, err
	}
	for i, e := range entries {
		s.byHash[e.sha256] = &entries[i].Token
	}
	k.latest.Store(s)
	return s, nil
}

// version changes when the file is written, is given another mode, or is replaced, also behind
// a link. It is zero if the file cannot be found.
type version struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func (f File) version() version {
	var info unix.Stat_t
	if unix.Stat(string(f), &info) != nil {
		return version{}
	}
	return version{info.Ino, info.Size, info.Ctim}
}

// settledBy reports whether every change after the given time is sure to give a different version. A file
// system's clock moves in ticks, and two changes within one tick get the same time.
func (v version) settledBy(t time.Time) bool {
	tick := 20 * time.Millisecond
	if v.changed.Nsec == 0 { // This file system seems to store only whole seconds.
		tick = 2 * time.Second
	}
	return v != version{} && t.Sub(time.Unix(v.changed.Unix())) > tick
}
