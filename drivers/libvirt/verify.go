package libvirt

import (
	"context"
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"strings"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const probeXML = `<domain type='qemu'><name>%s</name><metadata>%s</metadata><memory unit='MiB'>1</memory><os><type>hvm</type></os></domain>`

// VerifyGuard offers the daemon the migration of a held domain that does not exist.
// libvirt runs its hooks on such an offer before it reads the migration's cookie, and
// creates nothing until then. This cookie is invalid, so the offer fails either way,
// and its error tells whether the guard spoke.
func (d *driver) VerifyGuard(ctx context.Context) (drivers.GuardStatus, error) {
	holdID := rand.Text()
	probeName := "sandhold-guard-probe-" + holdID // A real domain of that name would be judged in its place.
	e, err := markerElement(schema.Record{Name: probeName, Hold: schema.Hold{ID: holdID, Reason: "verifying the guard"}})
	if err != nil {
		return drivers.GuardStatus{}, err
	}
	marker, err := xml.Marshal(e)
	if err != nil {
		return drivers.GuardStatus{}, err
	}
	return query(ctx, d, func(c *connection) (drivers.GuardStatus, error) {
		_, _, err := c.DomainMigratePrepare3([]byte("invalid"), virt.OptString{"unix:///nonexistent"}, 0, nil, 0,
			fmt.Sprintf(probeXML, probeName, marker))
		switch words, _ := veto(err); {
		case strings.Contains(words, "held by "+holdID):
			return drivers.GuardStatus{Verified: true, Detail: "libvirt's hook refused a held probe domain"}, nil
		case is(err, virt.ErrHookScriptFailed):
			return drivers.GuardStatus{Detail: "a hook failed without the guard's refusal: " + strings.TrimSpace(err.Error())}, nil
		case is(err, virt.ErrInternalError) && strings.Contains(err.Error(), "cookie"):
			return drivers.GuardStatus{Detail: "no hook of libvirt's refused a held probe domain"}, nil
		}
		return drivers.GuardStatus{}, fmt.Errorf("offering libvirt a probe domain: %w", err)
	})
}
