// Package planfile is the format of a saved plan. A saved plan needs no other file to be
// applied, and holds no credentials.
package planfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sandhold/sandhold/reconcile/internal/batch"
	"github.com/sandhold/sandhold/reconcile/internal/rules"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

const (
	kind   = "sandhold.plan"
	format = 1
	// formatWithLifetimes is written only if the plan has a lifetime. An older sandhold must refuse
	// such a plan: it would ignore maxAge, but still apply the shutdownPolicy that goes with it.
	formatWithLifetimes = 2
	maxBytes            = 256 << 20
)

// File is a whole saved plan.
type File struct {
	Kind          string            `json:"kind"`
	FormatVersion int               `json:"formatVersion"`
	CreatedAt     time.Time         `json:"createdAt"`
	Origin        schema.Origin     `json:"origin"`
	Targets       map[string]target `json:"targets"`
	Sandboxes     []sandbox         `json:"sandboxes"`
}

type target struct {
	schema.Target
	Endpoint string `json:"endpoint"`
}

// sandbox is one sandbox's rows, with what is needed to check and to make them.
type sandbox struct {
	Name    string         `json:"name"`
	Address schema.Address `json:"address"`
	// KnownHolds are the IDs of all holds that the sandbox had when the plan was made.
	KnownHolds []string        `json:"knownHolds,omitempty"`
	Changes    []report.Change `json:"changes"`

	Mode                 schema.Mode           `json:"mode,omitempty"`
	Scheduled            bool                  `json:"scheduled,omitempty"`
	IdleAfter            time.Duration         `json:"idleAfterNanos,omitempty"`
	Settings             bool                  `json:"settings,omitempty"`
	GracePeriod          *time.Duration        `json:"gracePeriodNanos,omitempty"`
	ShutdownTime         time.Time             `json:"shutdownTime,omitzero"`
	ShutdownPolicy       schema.ShutdownPolicy `json:"shutdownPolicy,omitempty"`
	MaxAge               time.Duration         `json:"maxAgeNanos,omitempty"`
	DeleteAfterSuspended time.Duration         `json:"deleteAfterSuspendedNanos,omitempty"`
	Workdir              string                `json:"workdir,omitempty"`
	// LabelDigest is set if the sandbox is a member of a group that may delete it.
	LabelDigest string `json:"labelDigest,omitempty"`
	// Command may contain secrets, so it is saved only if a row has to store it on the engine.
	Command []string `json:"command,omitempty"`
}

// Write saves the steps of the batches.
func Write(w io.Writer, batches []batch.Batch, made time.Time, origin schema.Origin) error {
	file := File{kind, format, made, origin, map[string]target{}, []sandbox{}}
	for _, b := range batches {
		for _, p := range b.Only(func(p *rules.Plan) bool { return len(p.Steps) > 0 }).Plans {
			saved := save(p)
			file.Sandboxes = append(file.Sandboxes, saved)
			if saved.MaxAge+saved.DeleteAfterSuspended != 0 {
				file.FormatVersion = formatWithLifetimes
			}
			for _, t := range b.Survey.Endpoint.Targets {
				file.Targets[t.Name] = target{t.Target, t.Endpoint}
			}
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(file)
}

func save(p *rules.Plan) sandbox {
	f, settings := &p.Facts, p.Facts.Settings()
	saved := sandbox{
		Name: f.Name(), Address: f.Address, Mode: p.Request.Mode, Settings: p.Request.Settings, GracePeriod: settings.GracePeriod,
		ShutdownTime: settings.ShutdownTime, ShutdownPolicy: settings.ShutdownPolicy, Workdir: settings.Workdir,
		MaxAge: settings.MaxAge, DeleteAfterSuspended: settings.DeleteAfterSuspended, LabelDigest: f.JoinedWith,
		Scheduled: p.Request.Scheduled, IdleAfter: settings.IdleAfter,
	}
	for _, hold := range f.Holds {
		saved.KnownHolds = append(saved.KnownHolds, hold.ID)
	}
	for _, step := range p.Steps {
		step.Command = ""
		saved.Changes = append(saved.Changes, step.Change)
		if step.Verb == rules.Configure || step.Verb == rules.Start && f.Seen.Phase == schema.Missing {
			saved.Command = settings.Command
		}
	}
	return saved
}

// Read decodes and checks a saved plan.
func Read(from io.Reader) (File, error) {
	var file File
	text, err := io.ReadAll(io.LimitReader(from, maxBytes+1))
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	switch {
	case len(text) > maxBytes:
		return file, fmt.Errorf("it exceeds %d MiB", maxBytes>>20)
	case file.Kind == kind && file.FormatVersion > formatWithLifetimes:
		return file, fmt.Errorf("format %d needs a newer sandhold", file.FormatVersion)
	case file.Kind == kind && err != nil:
		return file, err
	case file.Kind != kind || file.FormatVersion < format:
		return file, errors.New("it is damaged, or was not written by plan --out; files of desired state go with -f")
	}
	names := map[string]bool{}
	for _, s := range file.Sandboxes {
		if _, ok := file.Targets[s.Address.Target]; !ok || min(s.MaxAge, s.DeleteAfterSuspended, s.IdleAfter) < 0 || s.Name == "" || names[s.Name] {
			return file, fmt.Errorf("its entry %q is damaged", s.Name)
		}
		names[s.Name] = true
		for _, c := range s.Changes {
			if c.Hold != nil {
				err = cmp.Or(err, c.Hold.Validate())
			}
		}
	}
	return file, err
}

// Replay returns files that declare the plan's sandboxes, and a planner that rechecks the
// rows of each of those.
func (file File) Replay(base rules.Request) (schema.Desired, rules.Planner) {
	desired := schema.Desired{Targets: map[string]schema.Target{}}
	byKey := make(map[string]sandbox, len(file.Sandboxes))
	for _, s := range file.Sandboxes {
		byKey[s.Name] = s
		desired.Targets[s.Address.Target] = file.Targets[s.Address.Target].Target
		desired.Sandboxes = append(desired.Sandboxes, schema.Sandbox{
			Key: s.Name, Address: s.Address, Mode: s.Mode, GracePeriod: s.GracePeriod,
			ShutdownTime: s.ShutdownTime, ShutdownPolicy: s.ShutdownPolicy, Command: s.Command, Workdir: s.Workdir,
			MaxAge: s.MaxAge, DeleteAfterSuspended: s.DeleteAfterSuspended, IdleAfter: s.IdleAfter,
		})
	}
	return desired, func(f *rules.Facts) *rules.Plan {
		s, request := byKey[f.Declared.Key], base
		request.Mode, request.Scheduled, request.Settings = s.Mode, s.Scheduled, s.Settings
		f.JoinedWith = s.LabelDigest
		if s.Command == nil && f.Backend.Creates {
			f.Backend.Diff = nil // The command was not saved, so a diff would always show a change.
		}
		return rules.FromSaved(f, request, rules.Saved{Changes: s.Changes, KnownHolds: s.KnownHolds, Endpoint: file.Targets[s.Address.Target].Endpoint})
	}
}
