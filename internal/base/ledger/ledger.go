// Package ledger answers which holds bind a sandbox, given records from the state and
// from markers. The planner and every guard ask it, so they cannot disagree.
package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

// key identifies one hold. Holds with the same ID under different names are separate holds, because one
// command may place the same ID on many sandboxes, and each is released separately.
type key struct{ name, id, fault string }

// Ledger is an index of one engine's records. The zero value is empty and read-only.
type Ledger struct {
	holds      map[key]schema.Hold
	byName     map[string][]key
	byNativeID map[string][]key
}

// New indexes the sources. If two copies of a hold are at the same stage, the later source wins.
func New(sources ...[]schema.Record) Ledger {
	l := Ledger{map[key]schema.Hold{}, map[string][]key{}, map[string][]key{}}
	for _, records := range sources {
		for _, r := range records {
			k := key{r.Name, r.ID, r.Fault}
			known, ok := l.holds[k]
			l.holds[k] = known.Merge(r.Hold)
			if !ok {
				l.byName[r.Name] = append(l.byName[r.Name], k)
			}
			if r.NativeID != "" {
				l.byNativeID[r.NativeID] = append(l.byNativeID[r.NativeID], k)
			}
		}
	}
	return l
}

// Binding returns one merged record for each hold that binds sb, ordered by ID. Each
// carries sb's native ID, ready to be stored.
func (l Ledger) Binding(sb drivers.Sandbox) []schema.Record {
	keys := slices.Concat(l.byName[sb.Name], l.byNativeID[sb.NativeID])
	if sb.Alias != "" {
		keys = append(keys, l.byName[sb.Alias]...)
	}
	slices.SortFunc(keys, func(a, b key) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.name, b.name), cmp.Compare(a.fault, b.fault))
	})
	var records []schema.Record
	for _, k := range slices.Compact(keys) {
		records = append(records, Tie(schema.Record{Name: k.name, Hold: l.holds[k], Fault: k.fault}, sb))
	}
	return records
}

// Tie returns the record with sb's native ID and image.
func Tie(r schema.Record, sb drivers.Sandbox) schema.Record {
	r.NativeID, r.Image = sb.NativeID, ""
	if len(sb.Images) > 0 {
		r.Image = sb.Images[0]
	}
	return r
}

// First returns the first of the records that is at the given stage.
func First(records []schema.Record, state schema.HoldState) (schema.Record, bool) {
	i := slices.IndexFunc(records, func(r schema.Record) bool { return r.State == state })
	if i < 0 {
		return schema.Record{}, false
	}
	return records[i], true
}

// Veto returns what a guard tells a client that tries to start sb, or "" if no Active
// hold binds it. A guard does not know what its target is called in anyone's files, so
// the advice uses the driver's default target.
func Veto(driver schema.Driver, sb drivers.Sandbox, markers []schema.Record) string {
	hold, held := First(New(markers).Binding(sb), schema.Active)
	switch {
	case !held:
		return ""
	case hold.Fault != "":
		return text.Escape(fmt.Sprintf("sandhold: %s counts as held: %s", sb.Name, hold.Fault))
	}
	address := schema.Address{Target: string(driver), Name: sb.Name}
	return text.Escape(fmt.Sprintf(`sandhold: %s is held by %s "%s"; to release it: %s`,
		sb.Name, hold.ID, hold.Reason, text.Command("sandhold", "release", address.String(), "--hold-id", hold.ID)))
}
