package survey

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/partition"
	"github.com/sandhold/sandhold/schema"
)

// podPrefix begins a pod's name, as kubectl spells it.
const podPrefix = "pod/"

// containerID matches an ID, alone or after the runtime that Kubernetes puts before it.
var containerID = regexp.MustCompile(`^([a-z][a-z0-9-]*://)?([0-9a-fA-F]{12,64})$`)

// clue is a name, ID, pod or process that takes a search to turn into one sandbox. A word of hex
// digits is both a Name and a ContainerID.
type clue struct {
	drivers.Clue
	// given is how the caller wrote it.
	given string
	// target is set if the clue was written as TARGET/ID. Name is then the name in that address.
	target string
}

func processClue(pid int) clue {
	return clue{Clue: drivers.Clue{PID: pid}, given: fmt.Sprint("process ", pid)}
}

// bareClue returns the clue for a word that is not a key.
func bareClue(word string) clue {
	return clue{Clue: drivers.Clue{Name: word, ContainerID: idIn(word)}, given: word}
}

func idIn(word string) string {
	if parts := containerID.FindStringSubmatch(word); parts != nil {
		return strings.ToLower(parts[2])
	}
	return ""
}

// clueIn returns the clue that a name stands for. It reports false for a key and for a plain
// address, which need no search. It contacts no engine.
func (r *resolver) clueIn(ctx context.Context, name string, within partition.ID) (clue, bool) {
	if !strings.Contains(name, "/") {
		return bareClue(name), !r.isKey(ctx, name, within)
	} else if id := idIn(name); id != "" {
		return clue{Clue: drivers.Clue{ContainerID: id}, given: name}, true
	}
	address, err := schema.ParseAddress(name)
	pod, isPod := strings.CutPrefix(name, podPrefix)
	switch {
	case err != nil:
	case isPod && !strings.Contains(pod, "/") && (within != "" || !r.hasTarget(ctx, address.Target)):
		return clue{Clue: drivers.Clue{Pod: pod}, given: name}, true
	case within == "" && idIn(path.Base(name)) != "":
		return clue{Clue: drivers.Clue{Name: address.Name, ContainerID: idIn(path.Base(name))}, given: name, target: address.Target}, true
	}
	return clue{}, false
}

// isKey reports whether the word is a key in the files or, if they are broken or absent, in the
// state. If the scope has a namespace, the key counts only if its entry is confined to that
// namespace.
func (r *resolver) isKey(ctx context.Context, word string, within partition.ID) bool {
	entry := r.entry(word)
	if entry == nil {
		keys, err := r.rememberedKeys(ctx, word)
		if err != nil || len(keys) == 0 {
			return err != nil // The resolver then says what is wrong with the state.
		}
		entry = &schema.Sandbox{Address: keys[0].Address}
	}
	if within == "" || r.readTargets(ctx) != nil {
		return true
	}
	e, err := r.findTarget(entry.Address.Target)
	return err == nil && within.Includes(e.Backend.Layout.OfEntry(entry))
}

// hasTarget reports whether the caller can know of a target of that name.
func (r *resolver) hasTarget(ctx context.Context, name string) bool {
	return r.readTargets(ctx) != nil || r.surveyor.Bounds.hasTarget(name) && slices.Contains(r.targetNames(true), name)
}

// description completes a message that begins "no sandbox has".
func (c clue) description() string {
	switch {
	case c.PID != 0:
		return fmt.Sprintf("the process %d of this machine", c.PID)
	case c.Pod != "":
		return fmt.Sprintf("a pod named %q", c.Pod)
	case c.Name == "":
		return "the container " + c.ContainerID
	case c.ContainerID != "":
		return fmt.Sprintf("the key, the name or the container ID %q", c.Name)
	}
	return fmt.Sprintf("the key or the name %q", c.Name)
}
