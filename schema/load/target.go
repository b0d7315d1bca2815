package load

import (
	"maps"
	"slices"

	"github.com/sandhold/sandhold/schema"
)

var driverNames = []schema.Driver{schema.Process, schema.Docker, schema.Podman, schema.Kubernetes, schema.Libvirt}

// targetDraft is what the files have said of one target so far.
type targetDraft struct {
	at                       schema.Position
	flawed                   bool
	driver                   setting[schema.Driver]
	host, context, namespace setting[string]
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
			set(d, &t.driver, f, func(n *node) (schema.Driver, error) { return oneOf(n, driverNames...) })
		case "host":
			set(d, &t.host, f, word)
		case "context":
			set(d, &t.context, f, word)
		case "namespace":
			set(d, &t.namespace, f, namespace)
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
		} else if slices.Contains(driverNames, schema.Driver(key)) {
			targets[key] = schema.Target{} // the default one is some other back end
		}
	}
	return targets
}

func (d *decoder) resolveTarget(key string, t *targetDraft) (schema.Target, bool) {
	before := d.total
	if driver := schema.Driver(key); slices.Contains(driverNames, driver) {
		if t.driver.value != "" && t.driver.value != driver {
			d.errorf(t.driver.at, "target %q is named after one driver and uses another: rename it", key)
		} else {
			t.driver.value = driver
		}
	}
	driver := t.driver.value
	if driver == "" {
		if !t.driver.given && !t.flawed {
			d.missing(t.at, "target %q has no driver: add one of process, docker, podman, kubernetes, libvirt", key)
		}
		return schema.Target{}, false
	}
	if t.host.value != "" {
		d.check(field{Key: "host", At: t.host.at}, checkHost(driver, t.host.value))
	}
	switch {
	case !t.context.given:
	case driver != schema.Docker && driver != schema.Kubernetes:
		d.errorf(t.context.at, "context is for the docker and kubernetes drivers, and target %q uses %s: remove it", key, driver)
	case t.host.given && driver == schema.Docker:
		d.errorf(t.context.at, "target %q has both a context and a host (%s): keep one", key, t.host.at)
	}
	if t.namespace.given && driver != schema.Kubernetes {
		d.errorf(t.namespace.at, "namespace is for the kubernetes driver, and target %q uses %s: remove it", key, driver)
	}
	sound := d.total == before && !t.flawed && !t.driver.bad && !t.host.bad && !t.context.bad && !t.namespace.bad
	return schema.Target{Driver: driver, Host: t.host.value, Context: t.context.value, Namespace: t.namespace.value}, sound
}
