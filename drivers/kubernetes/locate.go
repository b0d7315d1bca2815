package kubernetes

import (
	"context"
	"errors"
	"slices"

	"github.com/sandhold/sandhold/drivers"
)

// binding is a Sandbox and the claim that owns it. Either may be nil.
type binding struct {
	sandbox *sandbox
	claim   *claim
}

// place is the claim's while there is one, and else the Sandbox's own.
func (b binding) place() place {
	if b.claim != nil {
		return b.claim.place()
	}
	return b.sandbox.place()
}

func (b binding) ref() drivers.Ref {
	return drivers.Ref{Name: b.place().String(), NativeID: b.sandbox.UID}
}

// located is a binding as it was just read, with the means to change it.
type located struct {
	scope
	binding
	// wrote is set once a write has succeeded.
	wrote bool
}

// locate reads the Sandbox that ref names. If ref names a claim, that is read even when
// the Sandbox is absent or is not the one with ref's native ID.
func (d *driver) locate(ctx context.Context, ref drivers.Ref) (*located, error) {
	at, err := d.parse(ref.Name)
	if err != nil {
		return nil, err
	}
	s, err := d.in(ctx, at.namespace)
	if err != nil {
		return nil, err
	}
	l := &located{scope: s}
	if at.claimed {
		l.binding, err = s.byClaim(ctx, at, ref.NativeID)
	} else {
		l.binding, err = s.byName(ctx, at.name, ref.NativeID)
	}
	return l, err
}

func (s scope) byName(ctx context.Context, name, uid string) (binding, error) {
	sb, err := get[sandbox](ctx, s, s.sandboxes, name)
	if sb == nil || uid != "" && sb.UID != uid {
		return binding{}, err
	}
	return s.withClaim(ctx, sb)
}

// withClaim reads the claim after its Sandbox, since the controller writes it before.
func (s scope) withClaim(ctx context.Context, sb *sandbox) (binding, error) {
	if sb.claimName() == "" {
		return binding{sandbox: sb}, nil
	}
	c, err := get[claim](ctx, s, s.claims, sb.claimName())
	return bind(sb, c), err
}

func (s scope) byClaim(ctx context.Context, at place, uid string) (binding, error) {
	c, err := get[claim](ctx, s, s.claims, at.name)
	if err != nil {
		return binding{}, err
	}
	if c != nil {
		sb, err := get[sandbox](ctx, s, s.sandboxes, c.sandboxName())
		if err != nil {
			return binding{}, err
		}
		if sb != nil && c.has(sb) && (uid == "" || sb.UID == uid) {
			return binding{sb, c}, nil
		}
	}
	// The claim is gone, or lags behind. Its Sandbox may run all the same.
	wanted := func(sb *sandbox) bool { return sb.UID == uid || uid == "" && sb.claimName() == at.name }
	all, err := list[sandbox](ctx, s, s.sandboxes, "")
	if i := slices.IndexFunc(all.Items, wanted); i >= 0 {
		return s.withClaim(ctx, all.Items[i])
	}
	return binding{claim: c}, err
}

// bind leaves out a claim that does not name the Sandbox in turn. Whoever makes a Sandbox
// can give it any owner, and would otherwise take the name of another sandbox.
func bind(sb *sandbox, c *claim) binding {
	if c == nil || !c.has(sb) {
		return binding{sandbox: sb}
	}
	return binding{sb, c}
}

// change calls write with the objects as they are now. Each write is conditional on the
// resource version, which any status update changes. After a conflict, change reads and tries again.
func (d *driver) change(ctx context.Context, ref drivers.Ref, write func(*located) error) error {
	for wrote := false; ; {
		l, err := d.locate(ctx, ref)
		if err == nil {
			err = write(l)
			wrote = wrote || l.wrote
		}
		switch {
		case errors.Is(err, errChanged):
		case wrote && errors.Is(err, drivers.ErrNoEffect) && !errors.Is(err, drivers.ErrStale):
			return errors.New(err.Error()) // The call as a whole did have an effect.
		default:
			return err
		}
	}
}

// changeSeen is like change, but fails if the Sandbox is gone or its marker has changed since sb was read.
func (d *driver) changeSeen(ctx context.Context, sb drivers.Sandbox, write func(*located) error) error {
	return d.change(ctx, sb.Ref, func(l *located) error {
		switch {
		case l.sandbox == nil:
			return errGone
		case l.markerVersion() != sb.Version:
			return drivers.ErrStale
		}
		return write(l)
	})
}

// patchSandbox also mends a held label that an older sandhold has left as it was, but
// sends no patch only for that.
func (l *located) patchSandbox(ctx context.Context, e edit) error {
	if !e.empty() {
		e.labelHeld(l.sandbox)
	}
	return l.note(e, l.patch(ctx, l.sandboxes, &l.sandbox.metadata, e))
}

func (l *located) patchClaim(ctx context.Context, e edit) error {
	return l.note(e, l.patch(ctx, l.claims, &l.claim.metadata, e))
}

func (l *located) note(e edit, err error) error {
	l.wrote = l.wrote || err == nil && !e.empty() && !l.dryRun
	return err
}
