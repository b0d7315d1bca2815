package survey

import (
	"context"

	"github.com/distribution/reference"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/reconcile/internal/backend"
	"github.com/sandhold/sandhold/schema"
)

// images compares what sandboxes run with what a match asks for.
type images struct {
	ids      map[string]string // by reference
	compared map[[2]string]bool
}

// resolveImages asks the engine for the ID of each image that a match names. A sandbox made from
// that image then matches under any of the image's tags, or with no tag.
func (s *sources) resolveImages(ctx context.Context) {
	s.images = images{ids: map[string]string{}, compared: map[[2]string]bool{}}
	resolver, resolves := drivers.As[drivers.ImageResolver](s.backend.Driver)
	resolve := func(m *schema.Match) {
		if m.Image == "" || !resolves || s.survey.Unreachable != nil || s.images.ids[m.Image] != "" {
			return
		}
		s.images.ids[m.Image], s.survey.Unreachable = backend.Ask(ctx, s.backend, func(ctx context.Context) (string, error) {
			return resolver.ResolveImage(ctx, m.Image)
		})
		if s.survey.Unreachable != nil && !s.partial {
			s.snapshot = drivers.Snapshot{} // The groups' members are unknown, and so are their holds. So nothing may start.
		}
	}
	s.eachMatch(resolve)
}

func (i images) same(runs, asked string) bool {
	pair := [2]string{runs, asked}
	if _, known := i.compared[pair]; !known {
		i.compared[pair] = runs == i.ids[asked] || sameImage(runs, asked)
	}
	return i.compared[pair]
}

// sameImage reports whether two references name the same image. For example, alpine is
// docker.io/library/alpine:latest, and a digest names the same image in any repository.
func sameImage(a, b string) bool {
	if a == b {
		return true
	}
	x, errX := reference.ParseAnyReference(a)
	y, errY := reference.ParseAnyReference(b)
	if errX != nil || errY != nil {
		return false
	}
	if x, ok := x.(reference.Digested); ok {
		if y, ok := y.(reference.Digested); ok {
			return x.Digest() == y.Digest()
		}
	}
	tagged := func(r reference.Reference) string {
		named, ok := r.(reference.Named)
		if !ok {
			return r.String()
		}
		if t, ok := reference.TagNameOnly(named).(reference.Tagged); ok {
			return named.Name() + ":" + t.Tag()
		}
		return named.String()
	}
	return tagged(x) == tagged(y)
}
