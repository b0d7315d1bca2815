package main

import (
	"maps"
	"slices"
	"testing"

	"github.com/sandhold/sandhold/internal/base/kinds"
)

func TestEachKindHasItsDriver(t *testing.T) {
	linked, listed := slices.Sorted(maps.Keys(backends)), slices.Sorted(slices.Values(kinds.Names()))
	if !slices.Equal(linked, listed) {
		t.Errorf("the binary links %v, and package kinds lists %v: add the missing line there, or run make generate", linked, listed)
	}
}
