package libvirt

import (
	"context"
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"regexp"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const probeXML = `<domain type='qemu'><name>%s</name><metadata>%s</metadata><memory unit='MiB'>1</memory><os><type>hvm</type></os></domain>`

// allowedFolder is a folder from which libvirt's stock AppArmor profile lets a hook run programs.
// The profile does not allow /usr/local/bin.
const allowedFolder = "/usr/bin"

// probeResult is what became of a probe.
type probeResult struct {
	drivers.GuardStatus
	// hookFailed means that libvirt ran a hook, and the hook failed without giving the guard's refusal.
	hookFailed bool
}

func (d *driver) VerifyGuard(ctx context.Context) (drivers.GuardStatus, error) {
	result, err := d.probe(ctx)
	return result.GuardStatus, err
}

// probe offers the daemon the migration of a held domain that does not exist. libvirt first runs
// its hooks on such an offer, then reads the migration's cookie, and only then creates anything.
// Our cookie is invalid, so the offer always fails. The error tells whether the guard refused it.
func (d *driver) probe(ctx context.Context) (probeResult, error) {
	holdID := rand.Text()
	// The name is random because the hook also reads the definition of any real domain with that name.
	probeName := "sandhold-guard-probe-" + holdID
	e, err := markerElement(schema.Record{Name: probeName, Hold: schema.Hold{ID: holdID, Reason: "verifying the guard"}})
	if err != nil {
		return probeResult{}, err
	}
	marker, err := xml.Marshal(e)
	if err != nil {
		return probeResult{}, err
	}
	return query(ctx, d, func(c *connection) (result probeResult, _ error) {
		// A daemon with migrate_tls_force refuses an offer without MigrateTLS before it runs any hook.
		// The flag needs no certificates here, because the offer fails before libvirt sets up TLS.
		_, _, err := c.DomainMigratePrepare3([]byte("invalid"), virt.OptString{"unix:///nonexistent"}, uint64(virt.MigrateTLS), nil, 0,
			fmt.Sprintf(probeXML, probeName, marker))
		switch words, _ := veto(err); {
		case strings.Contains(words, "held by "+holdID):
			result.Verified, result.Detail = true, "libvirt's hook refused a held probe domain"
		case is(err, virt.ErrHookScriptFailed):
			result.hookFailed, result.Detail = true, explainHookFailure(err)
		case is(err, virt.ErrInternalError) && strings.Contains(err.Error(), "cookie"):
			result.Detail = "no hook of libvirt's refused a held probe domain"
		default:
			return result, fmt.Errorf("cannot test the guard, because libvirt rejected the probe domain for another reason: %w", err)
		}
		return result, nil
	})
}

// hookReport takes apart libvirt's long report on a hook: its path, its exit status and what it printed.
var hookReport = regexp.MustCompile(`(?s)(\S+) sandhold-guard-probe-\S+ migrate begin -\) unexpected exit status (\d+):? ?(.*)`)

func explainHookFailure(err error) string {
	const cannotExecute = "126" // A shell exits with this status if it finds a program but may not run it.
	report := strings.TrimSpace(err.Error())
	parts := hookReport.FindStringSubmatch(report)
	if parts == nil {
		return "a hook of libvirt's failed: " + report
	}
	hook, status, printed := parts[1], parts[2], parts[3]
	failure := fmt.Sprintf("the hook %s exited with status %s (%s)", hook, status, printed)
	if status != cannotExecute {
		return failure
	}
	return fmt.Sprintf("%s; AppArmor or SELinux is the usual cause. libvirt's AppArmor profile lets a hook run programs in %[2]s "+
		"but not in /usr/local/bin, so copy sandhold to %[2]s and install the guard with --executable %[2]s/sandhold", failure, allowedFolder)
}
