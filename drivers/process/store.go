package process

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/sandhold/sandhold/drivers"
)

// store is the root folder. NAME and WORKDIR stand for digests:
//
//	sandboxes/WORKDIR/sandbox.json    the definition
//	sandboxes/WORKDIR/run.json        the latest start, until its stop is confirmed
//	sandboxes/WORKDIR/keeper          the keeper's pledge, until it has seen every process end
//	sandboxes/WORKDIR/TOKEN.log       the output
//	sandboxes/WORKDIR/TOKEN.notes/ID  one note
//	names/NAME                        a link to sandboxes/WORKDIR
//	markers/NAME.WORKDIR.HOLD.STATE   one record of a hold
//	locks/
//
// A sandbox exists while its definition and the link of its name agree. So creating, renaming, moving and
// deleting each take effect with one write, and any other files that a crash leaves are ignored.
type store struct{ root string }

// definition is what a sandbox is made from.
type definition struct {
	Name    string   `json:"name"`
	Command []string `json:"command"`
	// Workdir is a path without symbolic links. Declared is the same folder as the files spell it.
	Workdir  string `json:"workdir"`
	Declared string `json:"declared"`
	// Made identifies the folder that sandhold created at Workdir, if it did.
	Made folderID `json:"made,omitzero"`
	// Token is a random word that the sandbox's processes inherit.
	Token string `json:"token"`
	// Created is zero if an older sandhold made or last changed the definition.
	Created time.Time `json:"created,omitzero"`
}

func (def definition) ref() drivers.Ref { return drivers.Ref{Name: def.Name, NativeID: def.Workdir} }

// run is one start of a sandbox. The zero value means no run.
type run struct {
	Boot string `json:"boot"`
	// Init is when process 1 started, if known. It changes when the container that sandhold runs in is
	// restarted, which Boot does not.
	Init   uint64    `json:"init,omitempty"`
	Leader processID `json:"leader"`
	// Keeper is the leader's parent: see package keeper. There is none on macOS, or in a run
	// that an older sandhold began.
	Keeper processID `json:"keeper,omitzero"`
	// Seen lists the members that a stop found by their signs. The stop may kill a member's parent, and the
	// member could then not be found again.
	Seen []processID `json:"seen,omitempty"`
	// Thawing is set while the processes are being continued.
	Thawing bool `json:"thawing,omitempty"`
}

const definitionFile = "sandbox.json"

func (s store) dir(workdir string) string { return filepath.Join(s.root, "sandboxes", digest(workdir)) }
func (s store) link(name string) string   { return filepath.Join(s.root, "names", digest(name)) }

func (s store) runPath(def definition) string    { return filepath.Join(s.dir(def.Workdir), "run.json") }
func (s store) pledgePath(def definition) string { return filepath.Join(s.dir(def.Workdir), "keeper") }
func (s store) logPath(def definition) string {
	return filepath.Join(s.dir(def.Workdir), def.Token+".log")
}

func (s store) notesDir(def definition) string {
	return filepath.Join(s.dir(def.Workdir), def.Token+".notes")
}

// find looks a sandbox up by native ID, or by name if ref has none.
func (s store) find(ref drivers.Ref) (def definition, found bool, err error) {
	if ref.NativeID != "" {
		return s.load(s.dir(ref.NativeID))
	}
	def, found, err = s.load(s.link(ref.Name))
	return def, found && def.Name == ref.Name, err
}

func (s store) load(dir string) (def definition, found bool, err error) {
	for {
		var latest definition
		if err := readJSON(filepath.Join(dir, definitionFile), &latest); err != nil || latest.Name == def.Name {
			return def, false, err
		}
		def = latest
		target, err := os.Readlink(s.link(def.Name))
		if ignoreAbsent(err) != nil || filepath.Base(target) == digest(def.Workdir) {
			return def, err == nil, err
		}
		// The link does not lead here. Either this folder is left over from a crash, or the sandbox was
		// renamed between the two reads. Reading the definition again tells which.
	}
}

func (s store) all() ([]definition, error) {
	parent := filepath.Join(s.root, "sandboxes")
	entries, err := os.ReadDir(parent)
	if err != nil {
		return nil, ignoreAbsent(err)
	}
	var defs []definition
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		def, found, err := s.load(filepath.Join(parent, entry.Name()))
		if err != nil {
			return nil, err
		}
		if found {
			defs = append(defs, def)
		}
	}
	return defs, nil
}

func (s store) save(def definition) error {
	return writeJSON(filepath.Join(s.dir(def.Workdir), definitionFile), def)
}

// point links def's name to def's record folder.
func (s store) point(def definition) error {
	link := s.link(def.Name)
	if err := makeDir(filepath.Dir(link)); err != nil {
		return err
	}
	if err := renameio.Symlink(filepath.Join("..", "sandboxes", digest(def.Workdir)), link); err != nil {
		return err
	}
	return syncDir(filepath.Dir(link))
}

// lastRun returns the latest start, unless the machine or the container has booted since.
func (s store) lastRun(def definition) (run, error) {
	var r run
	if err := readJSON(s.runPath(def), &r); err != nil || r.Boot == "" {
		return run{}, err
	}
	boot, err := bootID()
	if err != nil {
		return run{}, fmt.Errorf("identifying this boot: %w", err)
	}
	restarted := r.Init != 0 && initStart() != 0 && r.Init != initStart()
	if r.Boot != boot || restarted {
		return run{}, nil
	}
	return r, nil
}

// initStart returns when process 1 started, or 0 if that is hidden from this user.
var initStart = sync.OnceValue(func() uint64 {
	p, _ := readProcess(1)
	return p.Start
})
