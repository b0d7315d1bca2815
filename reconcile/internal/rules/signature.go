package rules

import (
	"cmp"
	"slices"

	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

// SignedBy returns the plan with the engine's own name for the caller added to the actor of
// each hold, release and close that it records.
func (p *Plan) SignedBy(caller string) *Plan {
	signed := *p
	signed.caller, signed.Steps, signed.Facts.Holds = caller, slices.Clone(p.Steps), slices.Clone(p.Facts.Holds)
	for i, step := range p.Steps {
		if step.Verb != Record {
			continue
		}
		signed.Steps[i].Hold = new(signed.sign(*step.Hold))
		for j, r := range p.Facts.Holds {
			if r.ID == step.Hold.ID {
				signed.Facts.Holds[j].Hold = signed.sign(r.Hold)
			}
		}
	}
	return &signed
}

// sign adds the caller to each act on the hold that this plan made. It recognises those acts
// because their time is the request's.
func (p *Plan) sign(hold schema.Hold) schema.Hold {
	if hold.CreatedAt.Equal(p.Request.Now) {
		hold.Actor = p.actor(hold.Actor)
	}
	if hold.ReleasedAt.Equal(p.Request.Now) {
		hold.ReleasedBy = p.actor(hold.ReleasedBy)
	}
	if hold.ClosedAt.Equal(p.Request.Now) {
		hold.ClosedBy = p.actor(hold.ClosedBy)
	}
	return hold
}

// actor reads like "ana (as system:serviceaccount:ci:deployer)".
func (p *Plan) actor(given string) string {
	if p.caller == "" || given == "" || given == p.caller {
		return text.Fit(cmp.Or(given, p.caller), schema.MaxActorBytes)
	}
	suffix := " (as " + text.Fit(p.caller, schema.MaxActorBytes*3/4) + ")"
	return text.Fit(given, schema.MaxActorBytes-len(suffix)) + suffix
}
