package moby

import "sync"

// memoSize bounds a memo, so that a watcher does not remember every container it has seen.
const memoSize = 4096

// memo remembers facts that never change. The zero value is empty.
type memo[V any] struct {
	mutex  sync.Mutex
	values map[string]V
}

// get returns the remembered value, or else loads it. No lock is held during load, so one
// slow request never keeps another caller waiting.
func (m *memo[V]) get(key string, load func() (V, error)) (V, error) {
	m.mutex.Lock()
	value, known := m.values[key]
	m.mutex.Unlock()
	if known {
		return value, nil
	}
	value, err := load()
	if err != nil {
		return value, err
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.values == nil || len(m.values) >= memoSize {
		m.values = map[string]V{}
	}
	m.values[key] = value
	return value, nil
}
