package state

import "github.com/sandhold/sandhold/schema"

// Target records how a target was reached in an earlier run.
type Target struct {
	Name     string
	Endpoint string
	schema.Target
}

// Targets returns the remembered targets, the most recently stored first.
func (t *Tx) Targets() ([]Target, error) {
	return query(t, func(r *Target) []any {
		return []any{&r.Name, &r.Endpoint, &r.Driver, &r.Host, &r.Context, &r.Namespace}
	},
		"SELECT name, endpoint, driver, host, context, namespace FROM targets ORDER BY serial DESC")
}

// PutTarget remembers a target as the most recent of its name.
func (t *Tx) PutTarget(r Target) error {
	_, err := t.exec("INSERT OR REPLACE INTO targets (name, endpoint, driver, host, context, namespace) VALUES (?, ?, ?, ?, ?, ?)",
		r.Name, r.Endpoint, r.Driver, r.Host, r.Context, r.Namespace)
	return err
}

// Key records which sandbox a key in the files last named.
type Key struct {
	Key      string
	Endpoint string
	schema.Address
}

// Keys returns the remembered keys: the named one, or all if key is empty.
func (t *Tx) Keys(key string) ([]Key, error) {
	const selectKeys = "SELECT key, endpoint, target, name FROM keys"
	columns := func(r *Key) []any { return []any{&r.Key, &r.Endpoint, &r.Target, &r.Name} }
	if key == "" {
		return query(t, columns, selectKeys)
	}
	return query(t, columns, selectKeys+" WHERE key = ?", key)
}

// PutKey remembers a key.
func (t *Tx) PutKey(r Key) error {
	_, err := t.exec("INSERT OR REPLACE INTO keys (key, endpoint, target, name) VALUES (?, ?, ?, ?)", r.Key, r.Endpoint, r.Target, r.Name)
	return err
}

// ForgetKey removes a key, unless the key now names another sandbox.
func (t *Tx) ForgetKey(r Key) error {
	_, err := t.exec("DELETE FROM keys WHERE key = ? AND endpoint = ? AND target = ? AND name = ?", r.Key, r.Endpoint, r.Target, r.Name)
	return err
}

// ForgetTarget removes a target and its keys. Holds and history stay.
func (t *Tx) ForgetTarget(r Target) error {
	if _, err := t.exec("DELETE FROM targets WHERE name = ? AND endpoint = ?", r.Name, r.Endpoint); err != nil {
		return err
	}
	_, err := t.exec("DELETE FROM keys WHERE target = ? AND endpoint = ?", r.Name, r.Endpoint)
	return err
}
