package moby

import (
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/schema"
)

// StartVeto returns why a guard refuses to start a container, or "". Compose's replacement
// for a held container is refused too, since it would run the same workload.
func StartVeto(driver schema.Driver, sb drivers.Sandbox, records []schema.Record) string {
	veto := ledger.Veto(driver, sb, records)
	replaced, isReplacement := ReplacedName(sb.Name)
	if veto != "" || !isReplacement {
		return veto
	}
	return StartVeto(driver, drivers.Sandbox{Ref: drivers.Ref{Name: replaced}}, records)
}
