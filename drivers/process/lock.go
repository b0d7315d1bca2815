package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/sandhold/sandhold/drivers"
)

const lockRetry = 5 * time.Millisecond

var errGone = errors.New("the sandbox no longer exists")

// lock takes the kernel locks of the given names and workdirs. A hold binds a sandbox by its name or by its
// workdir, so both locks are needed to keep a marker from changing.
func (s store) lock(ctx context.Context, refs ...drivers.Ref) (unlock func(), err error) {
	var keys []string
	for _, ref := range refs {
		keys = append(keys, "name-"+digest(ref.Name))
		if ref.NativeID != "" {
			keys = append(keys, workdirKey(ref.NativeID))
		}
	}
	slices.Sort(keys)
	unlock, err = s.lockKeys(ctx, slices.Compact(keys)...)
	return unlock, drivers.NoEffect(err)
}

// lockFolders keeps one sandbox from taking a folder as its workdir while the deletion of another sandbox
// removes a folder above it. Take this lock after [store.lock], never before.
func (s store) lockFolders(ctx context.Context) (unlock func(), err error) {
	return s.lockKeys(ctx, "folders")
}

func (s store) lockKeys(ctx context.Context, keys ...string) (unlock func(), err error) {
	if err := makeDir(s.lockPath("")); err != nil {
		return nil, err
	}
	var held []*flock.Flock
	unlock = func() {
		for _, l := range held {
			_ = l.Unlock()
		}
	}
	for _, key := range keys {
		l := flock.New(s.lockPath(key))
		if _, err := l.TryLockContext(ctx, lockRetry); err != nil {
			unlock()
			return nil, fmt.Errorf("locking %s: %w", l.Path(), err)
		}
		held = append(held, l)
	}
	return unlock, nil
}

// awaitWriter returns once a change that is under way on the sandbox has ended.
// It creates no file.
func (s store) awaitWriter(ctx context.Context, workdir string) error {
	l := flock.New(s.lockPath(workdirKey(workdir)), flock.SetFlag(os.O_RDONLY))
	defer l.Close()
	_, err := l.TryRLockContext(ctx, lockRetry)
	return ignoreAbsent(err)
}

func (s store) lockPath(key string) string { return filepath.Join(s.root, "locks", key) }

func workdirKey(workdir string) string { return "workdir-" + digest(workdir) }

// claim locks an observed sandbox and any other refs, and reads the sandbox again. It fails with ErrStale if
// the sandbox's name or marker has changed since it was observed.
func (s store) claim(ctx context.Context, sb drivers.Sandbox, others ...drivers.Ref) (def definition, unlock func(), err error) {
	unlock, err = s.lock(ctx, append(others, sb.Ref)...)
	if err != nil {
		return def, nil, err
	}
	if def, err = s.current(sb); err != nil {
		unlock()
		return def, nil, drivers.NoEffect(err)
	}
	return def, unlock, nil
}

func (s store) current(sb drivers.Sandbox) (definition, error) {
	def, found, err := s.find(sb.Ref)
	if err != nil {
		return def, err
	}
	if !found {
		return def, errGone
	}
	index, err := s.indexMarkers()
	if err == nil && (def.ref() != sb.Ref || index.version(sb.Ref) != sb.Version) {
		err = drivers.ErrStale
	}
	return def, err
}
