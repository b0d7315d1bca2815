package survey

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/reconcile/report"
	"github.com/sandhold/sandhold/schema"
)

const (
	// mostTypos is how many edits a near miss may be away.
	mostTypos = 2
	// fewestDigits is the shortest word that is treated as the beginning of an ID.
	fewestDigits = 4
)

// nearest keeps the best of the suggestions for a word that has found nothing.
type nearest struct {
	word, best string
	typos      int
}

// consider compares the word with another spelling. If that is the closest so far, it keeps the suggestion.
func (n *nearest) consider(spelled, suggestion string) {
	typos := levenshtein.ComputeDistance(strings.ToLower(spelled), strings.ToLower(n.word))
	if typos <= mostTypos && typos < len(n.word) && (n.best == "" || typos < n.typos) {
		n.best, n.typos = suggestion, typos
	}
}

func (n *nearest) considerKeys(desired schema.Desired) {
	for _, entry := range desired.Sandboxes {
		if entry.Key != n.word { // An equal key was skipped because it is in another namespace.
			n.consider(entry.Key, entry.Key)
		}
	}
}

func (n *nearest) considerSandboxes(target string, sandboxes []drivers.Sandbox) {
	for _, sb := range sandboxes {
		address := target + "/" + sb.Name
		n.consider(strings.TrimPrefix(path.Base(sb.Name), schema.ClaimPrefix), address)
		n.consider(path.Base(cmp.Or(sb.Alias, sb.Name)), address)
		if len(n.word) >= fewestDigits && strings.HasPrefix(sb.NativeID, n.word) {
			n.consider(n.word, address)
		}
	}
}

// String returns " (did you mean ...?)" for the end of a message, or "" if nothing is near.
func (n *nearest) String() string {
	if n.best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", n.best)
}

// suggest lists the endpoints in search of a name that is nearly the clue's.
func (f *finder) suggest(ctx context.Context, endpoints []*Endpoint, c clue) string {
	near := nearest{word: cmp.Or(c.Name, c.Pod)}
	if near.word == "" || c.ContainerID != "" {
		return ""
	}
	near.considerKeys(f.desired)
	ctx, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	listings := sideBySide(endpoints, func(e *Endpoint) []drivers.Sandbox {
		if c.Pod != "" && !e.Backend.Layout.Divided() {
			return nil
		}
		snapshot, _ := backend.Ask(ctx, e.Backend, func(ctx context.Context) (drivers.Snapshot, error) {
			return e.Backend.Driver.Observe(ctx, f.partitions(e, c).Names())
		})
		return snapshot.Sandboxes // What could not be listed is not suggested.
	})
	for i, e := range endpoints {
		near.considerSandboxes(e.Target(), listings[i])
	}
	return near.String()
}

// noteNearMisses finds a suggestion for each address that was asked for and does not exist. It must
// run before join, which discards the listing.
func (s *sources) noteNearMisses() {
	if s.partial || s.bounds.Confines() {
		return
	}
	s.survey.nearMisses = map[schema.Address]string{}
	for _, address := range s.endpoint.asked {
		address.Name = s.backend.Layout.Qualify(address.Name)
		if !slices.ContainsFunc(s.snapshot.Sandboxes, func(sb drivers.Sandbox) bool { return hasName(sb, address.Name) }) {
			near := nearest{word: path.Base(address.Name)}
			near.considerSandboxes(address.Target, s.snapshot.Sandboxes)
			s.survey.nearMisses[address] = near.String()
		}
	}
}

// withSuggestions adds the suggestions to the problems which say that an address does not exist.
func (s *Survey) withSuggestions(done *report.Report) *report.Report {
	for i, p := range done.Problems {
		if strings.Contains(p.Message, doesNotExist(p.Address.String()).Message) {
			done.Problems[i].Message += s.nearMisses[p.Address]
		}
	}
	return done
}
