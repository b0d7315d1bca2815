package load

import (
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// sandboxDraft gathers what the files have said so far about one key.
type sandboxDraft struct {
	at schema.Position
	// vague is set when a field that was not understood may have been part of the address.
	vague bool
	// flawed is set if any field was not understood. A field that seems to be missing may be that one.
	flawed bool

	target, name, namespace, claim, workdir setting[string]

	match          setting[*schema.Match]
	mode           setting[schema.Mode]
	schedule       setting[*schema.Schedule]
	gracePeriod    setting[*time.Duration]
	shutdownTime   setting[time.Time]
	shutdownPolicy setting[schema.ShutdownPolicy]
	command        setting[[]string]
	holdOnAlert    setting[bool]
	labels         labelDraft
	holds          map[string]*holdDraft

	idleAfter, maxAge, deleteAfterSuspended setting[time.Duration]
	// matchFields are the fields of match and of match.except, kept to check them against the driver.
	matchFields []field
}

// draft returns the draft for a key, or nil if there is no room for another.
func (d *decoder) draft(key string, at schema.Position) *sandboxDraft {
	s := d.sandboxes[key]
	switch {
	case s != nil:
	case len(d.sandboxes) < maxSandboxes:
		s = &sandboxDraft{at: at}
		d.sandboxes[key] = s
	case !d.full:
		d.full = true
		d.unreadable(at, "the files declare more than %d sandboxes: split them between runs", maxSandboxes)
	}
	return s
}

func (d *decoder) sandbox(entry field) {
	if err := checkKey(entry.Key); err != nil {
		d.errorf(entry.At, "the key %.80q %v", entry.Key, err)
		return
	}
	s := d.draft(entry.Key, entry.At)
	if s == nil {
		return
	}
	fields, ok := d.record(entry, sandboxFields)
	if !ok {
		s.flawed = true
		s.vague = s.vague || misspelt(entry.Value, sandboxFields, "name", "namespace", "claim", "match")
	}
	for _, f := range fields {
		switch f.Key {
		case "target":
			set(d, &s.target, f, name)
		case "name":
			set(d, &s.name, f, name)
		case "namespace":
			set(d, &s.namespace, f, namespaces)
		case "claim":
			set(d, &s.claim, f, objectName)
		case "match":
			set(d, &s.match, f, func(*node) (*schema.Match, error) { return d.match(s, f, matchFields) })
		case "mode":
			set(d, &s.mode, f, mode)
		case "schedule":
			set(d, &s.schedule, f, func(*node) (*schema.Schedule, error) { return d.schedule(f) })
		case "idleAfter":
			set(d, &s.idleAfter, f, idleAfter)
		case "gracePeriod":
			set(d, &s.gracePeriod, f, gracePeriod)
		case "shutdownTime":
			set(d, &s.shutdownTime, f, d.shutdownTime)
		case "maxAge":
			set(d, &s.maxAge, f, lifetime)
		case "deleteAfterSuspended":
			set(d, &s.deleteAfterSuspended, f, lifetime)
		case "shutdownPolicy":
			set(d, &s.shutdownPolicy, f, shutdownPolicy)
		case "labels":
			d.labels(&s.labels, f)
		case "holds":
			for _, hold := range d.entries(f) {
				d.hold(s, hold)
			}
		case "holdOnAlert":
			set(d, &s.holdOnAlert, f, truth)
		case "command":
			set(d, &s.command, f, command)
		case "workdir":
			set(d, &s.workdir, f, d.workdir)
		}
	}
}

// match reads a match. It refuses blank fields, because ignoring one would make the match select more
// sandboxes.
func (d *decoder) match(s *sandboxDraft, of field, known []string) (*schema.Match, error) {
	var image setting[string]
	var except setting[*schema.Match]
	labels := map[string]map[string]string{}
	before := d.total
	fields, _ := d.record(of, known)
	for _, f := range fields {
		switch f.Key {
		case "image":
			set(d, &image, f, word)
		case "except":
			set(d, &except, f, func(*node) (*schema.Match, error) { return d.match(s, f, exceptFields) })
		default:
			var draft labelDraft
			d.labels(&draft, f)
			if len(draft) == 0 && d.total == before {
				d.check(f, errors.New("is empty: name a label, or remove it"))
			}
			labels[f.Key] = draft.values()
		}
	}
	s.matchFields = append(s.matchFields, fields...)
	switch {
	case d.total > before || image.bad || except.bad:
		return nil, errReported
	case len(fields) == 0:
		return nil, errors.New("would select every sandbox: give labels or an image")
	}
	return &schema.Match{
		Labels: labels["labels"], ClaimLabels: labels["claimLabels"], PodLabels: labels["podLabels"], NamespaceLabels: labels["namespaceLabels"],
		Image: image.value, Except: except.value,
	}, nil
}

func (d *decoder) workdir(n *node) (string, error) {
	path, err := word(n)
	switch {
	case err != nil:
		return "", err
	case strings.HasPrefix(path, "~"), strings.HasPrefix(path, "$"):
		return "", errors.New("'~' and variables are not expanded: write an absolute path, or one relative to this file")
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return d.dir.abs(filepath.Join(filepath.Dir(n.At.File), path)), nil
}

// labelDraft joins labels one by one. Its values are pointers to save memory, because a Go map reserves room
// for at least eight values.
type labelDraft map[string]*setting[string]

func (d *decoder) labels(into *labelDraft, of field) {
	for _, f := range d.entries(of) {
		if !d.check(f, checkLabelKey(f.Key)) {
			continue
		}
		if *into == nil {
			*into = labelDraft{}
		}
		if (*into)[f.Key] == nil {
			(*into)[f.Key] = &setting[string]{}
		}
		set(d, (*into)[f.Key], f, anyText)
	}
}

func (l labelDraft) values() map[string]string {
	if len(l) == 0 {
		return nil
	}
	values := make(map[string]string, len(l))
	for key, label := range l {
		if !label.bad {
			values[key] = label.value
		}
	}
	return values
}
