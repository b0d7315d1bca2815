package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// Due is a suspend or a delete that a lifetime, idleAfter or the end of a lease will ask for later.
type Due struct {
	Name    string         `json:"name"`
	Address schema.Address `json:"address"`
	Action  schema.Action  `json:"action"`
	Time    time.Time      `json:"time"`
	Reason  string         `json:"reason"`
	// Lease is the live lease that puts a suspend off.
	Lease *schema.Lease `json:"lease,omitempty"`
}

// Search is where an operation has looked on one target.
type Search struct {
	Target string `json:"target"`
	// Namespaces is just "*" for all of them, and empty on an engine that has none.
	Namespaces []string `json:"namespaces,omitempty"`
}

// mostNamed is how many namespaces a sentence spells out.
const mostNamed = 10

// String reads like "the namespaces a, b of target prod".
func (s Search) String() string {
	target, count := "target "+s.Target, len(s.Namespaces)
	switch {
	case count == 0:
		return target
	case s.Namespaces[0] == schema.AllNamespaces:
		return "every namespace of " + target
	case count == 1:
		return fmt.Sprintf("the namespace %s of %s", s.Namespaces[0], target)
	case count > mostNamed:
		return fmt.Sprintf("the namespaces %s and %d more of %s", strings.Join(s.Namespaces[:mostNamed], ", "), count-mostNamed, target)
	}
	return fmt.Sprintf("the namespaces %s of %s", strings.Join(s.Namespaces, ", "), target)
}

// Where puts Searched into words, such as "target docker and every namespace of target prod".
func (r *Report) Where() string {
	places := make([]string, len(r.Searched))
	for i, s := range r.Searched {
		places[i] = s.String()
	}
	return strings.Join(places, " and ")
}
