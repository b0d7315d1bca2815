package libvirt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

// hookHeader begins a hook that sandhold wrote.
const hookHeader = "#!/bin/sh\n# sandhold's guard"

// hookScript returns the hook. The script itself looks for a marker, and runs sandhold only if it finds one.
// So if the executable is missing, domains without a marker can still start.
func hookScript(executable string) string {
	return hookHeader + `: refuses to start a domain that has an Active hold.

# Every other call has to succeed: a failure at "reconnect" would kill a running guest.
case $2 in prepare | migrate) ;; *) exit 0 ;; esac

# Saved memory brings XML of its own, so the domain's definition counts too.
xml=$(cat)
definition=${0%/hooks/*}/qemu/$1.xml
if [ -r "$definition" ]; then set -- "$definition"; else set --; fi
printf '%s\n' "$xml" | grep -qF ` + text.Command(markerNamespace) + ` - "$@"
[ $? != 1 ] || exit 0

sandhold=` + text.Command(executable) + `
if [ ! -x "$sandhold" ]; then
	printf 'sandhold: this domain may be held, and %s is missing: restore it, or remove %s\n' "$sandhold" "$0" >&2
	exit 1
fi
printf '%s\n' "$xml" | "$sandhold" guard run libvirt "$@"
`
}

// RunGuard decides whether one domain may start, and returns an error with the refusal if the domain is held.
// Stdin has the XML of the domain that is about to run. The one optional argument is the file with the
// domain's stored definition. RunGuard must never call libvirt, because libvirt is waiting for the hook.
func RunGuard(_ context.Context, args []string, stdin io.Reader, _ func(string) string) error {
	ds, err := readHookInput(args, stdin)
	if err != nil {
		return fmt.Errorf("sandhold: cannot tell whether the domain is held: %w", err)
	}
	sb := drivers.Sandbox{Ref: drivers.Ref{Name: ds.live.Name, NativeID: ds.live.UUID}}
	if refusal := ledger.Veto(schema.Libvirt, sb, ds.records(sb.Ref)); refusal != "" {
		return errors.New(refusal)
	}
	return nil
}

func readHookInput(args []string, stdin io.Reader) (ds descriptions, err error) {
	if len(args) > 1 {
		return ds, errors.New("the hook gave more than one argument: run sandhold guard install again")
	}
	live, err := io.ReadAll(stdin)
	if err != nil {
		return ds, err
	}
	if ds.live, err = parseDescription(live); err != nil || len(args) == 0 {
		return ds, err
	}
	config, err := os.ReadFile(args[0])
	if err != nil {
		return ds, err
	}
	ds.config, err = parseDescription(config)
	return ds, err
}
