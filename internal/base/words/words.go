// Package words has the turns of phrase that sandhold's messages share.
package words

import (
	"fmt"
	"strings"

	"github.com/sandhold/sandhold/schema"
)

// Phase is how text for people names a phase. JSON has Paused where this has Frozen.
func Phase(phase schema.Phase) string {
	if phase == schema.Paused {
		return "Frozen"
	}
	return phase.String()
}

// Count is n and its noun, such as "1 sandbox" or "2 sandboxes".
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Sandboxes is "1 sandbox", "2 sandboxes" and so on.
func Sandboxes(n int) string { return Count(n, "sandbox", "sandboxes") }

// List reads like "a, b and c".
func List(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// Some is a [List] of at most that many items, followed by a count of the rest.
func Some(items []string, most int) string {
	if len(items) <= most {
		return List(items)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
