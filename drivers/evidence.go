package drivers

import (
	"context"
	"io"
)

// LogLines is how many of a log's last lines a [Witness] asks its engine for.
const LogLines = 10_000

// Witness is a driver that can give evidence of what a sandbox did. It runs nothing inside
// the sandbox, changes nothing, and leaves out the values of environment variables.
type Witness interface {
	// Stakes does no I/O.
	Stakes() Stakes
	// Perishable returns the evidence that a stop of sb would destroy. It is called at the same time as the
	// stop, so it should make as few requests as it can.
	Perishable(ctx context.Context, sb Sandbox) ([]Exhibit, error)
	// Lasting returns the evidence that survives a stop. It does no I/O.
	Lasting(sb Sandbox) []Exhibit
}

// Stakes says in words what a stop destroys.
type Stakes struct {
	// Saves is what Perishable returns, such as "the process list".
	Saves string
	// Loses is what cannot be kept, such as "memory".
	Loses string
}

// Exhibit is one piece of evidence that has yet to be read.
type Exhibit struct {
	// File is the name of the exhibit's file, such as "processes.txt". It must be a constant. Several
	// exhibits may have the same name.
	File string
	// About says what it is, such as "the log of container main".
	About string
	// Log is set if the end matters more than the beginning.
	Log bool
	// Open reads the exhibit as it is now. Once Open has returned, a stop no longer destroys
	// what the reader has. Reads fail when the context ends.
	Open func(context.Context) (io.ReadCloser, error)
	// Follow, if set, is like Open, but its reader goes on until the sandbox has stopped.
	Follow func(context.Context) (io.ReadCloser, error)
}
