package load

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/schema"
)

// targetDraft gathers what the files have said so far about one target.
type targetDraft struct {
	at                               schema.Position
	flawed                           bool
	driver, host, context, namespace setting[string]
}

func (d *decoder) target(entry field) {
	if err := checkKey(entry.Key); err != nil {
		d.errorf(entry.At, "the target name %.80q %v", entry.Key, err)
		return
	}
	t := d.targets[entry.Key]
	if t == nil {
		t = &targetDraft{at: entry.At}
		d.targets[entry.Key] = t
	}
	fields, ok := d.record(entry, targetFields)
	t.flawed = t.flawed || !ok
	for _, f := range fields {
		switch f.Key {
		case "driver":
			set(d, &t.driver, f, func(n *node) (string, error) { return oneOf(n, kinds.Names()...) })
		case "host":
			set(d, &t.host, f, word)
		case "context":
			set(d, &t.context, f, word)
		case "namespace":
			set(d, &t.namespace, f, namespaces)
		}
	}
}

func (d *decoder) resolveTargets() map[string]schema.Target {
	if len(d.targets) == 0 {
		return nil
	}
	targets := map[string]schema.Target{}
	for _, key := range slices.Sorted(maps.Keys(d.targets)) {
		if target, ok := d.resolveTarget(key, d.targets[key]); ok {
			targets[key] = target
		} else if slices.Contains(kinds.Names(), key) {
			targets[key] = schema.Target{} // Block the default target of this name, which would be a different engine.
		}
	}
	return targets
}

func (d *decoder) resolveTarget(key string, t *targetDraft) (schema.Target, bool) {
	before := d.total
	if slices.Contains(kinds.Names(), key) {
		if t.driver.value != "" && t.driver.value != key {
			d.errorf(t.driver.at, "target %q is named after one driver and uses another: rename it", key)
		} else {
			t.driver.value = key
		}
	}
	kind, ok := kinds.Find(t.driver.value)
	if !ok {
		if !t.driver.given && !t.flawed {
			d.missing(t.at, "target %q has no driver: add one of %s", key, strings.Join(kinds.Names(), ", "))
		}
		return schema.Target{}, false
	}
	if !d.checkAllowed(schema.Driver(kind.Name), cmp.Or(t.driver.at, t.at), fmt.Sprintf("target %q", key)) {
		return schema.Target{}, false
	}
	if t.host.value != "" {
		d.check(field{Key: "host", At: t.host.at}, kind.CheckHost(t.host.value))
	}
	if t.context.given && t.host.given && kind.ContextIsHost {
		d.errorf(t.context.at, "target %q has both a context and a host (%s): keep one", key, t.host.at)
	}
	usage := fmt.Sprintf("target %q uses %s", key, kind.Name)
	d.checkTakes(kind, "context", t.context.at, usage)
	d.checkTakes(kind, "namespace", t.namespace.at, usage)
	sound := d.total == before && !t.flawed && !t.driver.bad && !t.host.bad && !t.context.bad && !t.namespace.bad
	return schema.Target{Driver: schema.Driver(kind.Name), Host: t.host.value, Context: t.context.value, Namespace: t.namespace.value}, sound
}

// checkAllowed reports the use of a driver that this run may not use.
func (d *decoder) checkAllowed(driver schema.Driver, at schema.Position, user string) bool {
	err := kinds.CheckAllowed(driver, d.drivers)
	if err != nil {
		d.errorf(at, "%s cannot be used: %v", user, err)
	}
	return err == nil
}

// checkTakes reports an error if the field is set, at the given position, and the driver does not take it.
func (d *decoder) checkTakes(kind kinds.Kind, field string, at schema.Position, usage string) {
	if at.File == "" || kind.Takes(field) {
		return
	}
	takers := kinds.Takers(field)
	last := len(takers) - 1
	who := takers[last] + " driver"
	if last > 0 {
		who = strings.Join(takers[:last], ", ") + " and " + who + "s"
	}
	d.errorf(at, "%s is for the %s, and %s: remove it", field, who, usage)
}
