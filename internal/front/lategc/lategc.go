// Package lategc puts off a program's first garbage collection until its heap is 32 MiB.
// The libraries that sandhold links allocate enough as they initialize to cause two
// collections, and a typical command needs none. This is a package because main's own
// init would run after theirs.
package lategc

import (
	"runtime"
	"runtime/debug"
)

// The first collection is due at 4 MiB, scaled by this percentage.
const firstPercent = 800

func init() {
	usual := debug.SetGCPercent(firstPercent)
	// The first collection finds this unreachable. Holding a pointer, it is allocated alone.
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
