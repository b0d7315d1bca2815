package load

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sandhold/sandhold/internal/base/kinds"
	"github.com/sandhold/sandhold/schema"
)

// resolve checks the drafts as a whole, after every file has been read.
func (d *decoder) resolve() schema.Desired {
	d.joinManifests()
	desired := schema.Desired{Targets: d.resolveTargets()}
	desired.Sandboxes = slices.Grow(desired.Sandboxes, len(d.sandboxes))
	owners := make(map[identity]string, len(d.sandboxes))
	for _, key := range slices.Sorted(maps.Keys(d.sandboxes)) {
		s := d.sandboxes[key]
		d.checkFields(key, s)
		holds := d.resolveHolds(s)
		target, ok := d.targetOf(key, s, desired)
		if !ok {
			continue
		}
		sandbox, ok := d.resolveSandbox(key, s, target)
		if !ok {
			continue
		}
		d.checkUnique(sandbox, target, owners)
		sandbox.Holds = holds
		desired.Sandboxes = append(desired.Sandboxes, sandbox)
	}
	desired.Err = d.err()
	return desired
}

// checkFields checks the rules that apply to every driver.
func (d *decoder) checkFields(key string, s *sandboxDraft) {
	exclusive := func(first string, firstAt schema.Position, second string, secondAt schema.Position) bool {
		both := firstAt.File != "" && secondAt.File != ""
		if both {
			d.errorf(secondAt, "sandbox %q has both %s and %s (%s): keep one", key, second, first, firstAt)
		}
		return both
	}
	exclusive("mode", s.mode.at, "schedule", s.schedule.at)
	exclusive("mode", s.mode.at, "idleAfter", s.idleAfter.at)
	if exclusive("name", s.name.at, "claim", s.claim.at) ||
		exclusive("name", s.name.at, "match", s.match.at) ||
		exclusive("claim", s.claim.at, "match", s.match.at) {
		s.vague = true
	}
	if s.shutdownPolicy.value == schema.Delete && !s.shutdownTime.given && !s.maxAge.given && !s.flawed {
		d.missing(s.shutdownPolicy.at, "sandbox %q has shutdownPolicy Delete and no shutdownTime: add the time or a maxAge, or remove the policy", key)
	}
}

// targetOf returns a sandbox's target. The target is zero if its declaration is invalid, or may be in a file
// that could not be read.
func (d *decoder) targetOf(key string, s *sandboxDraft, desired schema.Desired) (schema.Target, bool) {
	if !s.target.given && !s.flawed {
		advice := `add one, such as "target: docker"`
		if qualified := d.qualifiedKey(key); qualified != "" {
			advice = "several manifests have that name, so write a key such as " + qualified
		}
		d.missing(s.at, "sandbox %q has no target: %s", key, d.hint(key, d.placedKeys, advice))
	}
	if s.target.value == "" {
		return schema.Target{}, false
	}
	target, ok := desired.Target(s.target.value)
	if target.Driver != "" && !d.checkAllowed(target.Driver, s.target.at, fmt.Sprintf("sandbox %q", key)) {
		return schema.Target{}, false
	}
	if ok || d.targets[s.target.value] != nil || d.partial {
		return target, true
	}
	d.errorf(s.target.at, "unknown target %q: %s", s.target.value, d.hint(s.target.value, d.targetNames, "declare it under targets"))
	return schema.Target{}, false
}

// placedKeys yields the keys that have a target. An entry without a target, such as one that only adds a
// hold, may be a misspelling of one of these keys.
func (d *decoder) placedKeys(yield func(string) bool) {
	for key, s := range d.sandboxes {
		if s.target.given && !yield(key) {
			return
		}
	}
}

func (d *decoder) targetNames(yield func(string) bool) {
	for _, name := range kinds.Names() {
		if !yield(name) {
			return
		}
	}
	maps.Keys(d.targets)(yield)
}

// resolveSandbox builds the sandbox from its draft. It returns false if an error leaves the sandbox's address
// uncertain.
func (d *decoder) resolveSandbox(key string, s *sandboxDraft, target schema.Target) (schema.Sandbox, bool) {
	sandbox := schema.Sandbox{
		Key:            key,
		Address:        schema.Address{Target: s.target.value},
		Match:          s.match.value,
		Mode:           s.mode.value,
		Schedule:       s.schedule.value,
		IdleAfter:      s.idleAfter.value,
		HoldOnAlert:    s.holdOnAlert.value,
		GracePeriod:    s.gracePeriod.value,
		ShutdownTime:   s.shutdownTime.value,
		ShutdownPolicy: s.shutdownPolicy.value,
		Labels:         s.labels.values(),
		Command:        s.command.value,
		Workdir:        s.workdir.value,
		At:             s.at,
		ModeAt:         cmp.Or(s.mode.at, s.schedule.at),

		MaxAge:               s.maxAge.value,
		DeleteAfterSuspended: s.deleteAfterSuspended.value,
	}
	kind, known := kinds.Find(target.Driver)
	if known {
		d.checkDriver(key, s, kind)
	} else if t := d.targets[s.target.value]; t != nil && t.namespace.given && !s.namespace.given {
		s.vague = true // Its namespace would come from the invalid target.
	}
	if s.vague || s.name.bad || s.namespace.bad || s.claim.bad || s.match.bad {
		return sandbox, false
	}

	namespace := cmp.Or(s.namespace.value, target.Namespace)
	if sandbox.Match != nil {
		sandbox.Match.Namespace = namespace
		return sandbox, true
	}
	if namespace == schema.AllNamespaces {
		d.errorf(cmp.Or(s.namespace.at, s.at), `sandbox %q is one sandbox, and only a match can span the namespaces "*": give its own namespace`, key)
		return sandbox, false
	}
	name := cmp.Or(s.name.value, key)
	if s.claim.given {
		name = schema.ClaimPrefix + s.claim.value
	} else if kind.DNSNames {
		if !d.check(field{Key: "name", At: cmp.Or(s.name.at, s.at)}, checkKubernetesName(name, kubernetesName)) {
			return sandbox, false
		}
	}
	if namespace != "" {
		name = namespace + "/" + name
	}
	sandbox.Address.Name = name
	return sandbox, true
}

// checkDriver checks that the fields suit the driver.
func (d *decoder) checkDriver(key string, s *sandboxDraft, kind kinds.Kind) {
	usage := fmt.Sprintf("sandbox %q is on %s", key, kind.Name)
	d.checkTakes(kind, "command", s.command.at, usage)
	d.checkTakes(kind, "workdir", s.workdir.at, usage)
	d.checkTakes(kind, "maxAge", s.maxAge.at, usage+", which does not tell when a sandbox was created")
	d.checkTakes(kind, "deleteAfterSuspended", s.deleteAfterSuspended.at, usage+", which does not tell when a sandbox stopped")
	before := d.total
	for _, f := range s.matchFields {
		if len(kinds.Takers(f.Key)) > 0 {
			d.checkTakes(kind, f.Key, f.At, usage)
		}
	}
	d.checkTakes(kind, "namespace", s.namespace.at, usage)
	d.checkTakes(kind, "claim", s.claim.at, usage)
	s.vague = s.vague || d.total > before // Those fields are part of the address.
	if s.flawed {
		return
	}
	if s.match.given && !kind.Takes("match") {
		s.vague = true
		d.errorf(s.match.at, "a %s has no labels or image to match: declare each one by name", kind.Name)
		return
	}
	if kind.Takes("command") && !s.command.given {
		d.missing(s.at, `sandbox %q is a %s and has no command: add one, such as command: ["sh", "-c", "make serve"]`, key, kind.Name)
	}
	if kind.Takes("workdir") && !s.workdir.given {
		d.missing(s.at, "sandbox %q is a %s and has no workdir: add a folder of its own, such as workdir: ./%s", key, kind.Name, key)
	}
}

// identity is what no two keys may share: a name on an engine, or a working folder.
type identity struct {
	backEnd       schema.Target
	name, workdir string
}

func (d *decoder) checkUnique(sandbox schema.Sandbox, target schema.Target, owners map[identity]string) {
	taken := func(id identity, what string) bool {
		other, ok := owners[id]
		if ok {
			d.errorf(sandbox.At, "sandbox %q and sandbox %q (%s) %s", sandbox.Key, other, d.sandboxes[other].at, what)
		} else {
			owners[id] = sandbox.Key
		}
		return ok
	}
	if sandbox.Match != nil || target.Driver == "" {
		return
	}
	target.Namespace = "" // The name includes the namespace by now.
	if !taken(identity{backEnd: target, name: sandbox.Address.Name}, "are one sandbox: use one key for both") && sandbox.Workdir != "" {
		taken(identity{workdir: sandbox.Workdir}, "have one workdir: give each its own")
	}
}
