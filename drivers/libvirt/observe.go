package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/text"
	"github.com/sandhold/sandhold/schema"
)

const (
	// defaultGrace is sandhold's choice, because libvirt has no grace period of its own.
	defaultGrace = time.Minute
	// pipelineDepth is the daemon's default for max_client_requests.
	pipelineDepth = 5
)

func refOf(dom virt.Domain) drivers.Ref {
	return drivers.Ref{Name: dom.Name, NativeID: uuid.UUID(dom.UUID).String()}
}

func (c *connection) lookup(ref drivers.Ref) (virt.Domain, error) {
	if ref.NativeID == "" {
		return c.DomainLookupByName(ref.Name)
	}
	id, err := uuid.Parse(ref.NativeID)
	if err != nil {
		return virt.Domain{}, fmt.Errorf("%q is not a domain's UUID: %w", ref.NativeID, err)
	}
	return c.DomainLookupByUUID(virt.UUID(id))
}

func (c *connection) find(ref drivers.Ref) (virt.Domain, descriptions, error) {
	dom, err := c.lookup(ref)
	if err != nil {
		return dom, descriptions{}, err
	}
	ds, err := c.describe(dom)
	return dom, ds, err
}

// domain is what survey learns about one domain.
type domain struct {
	virt.Domain
	descriptions
	state     state
	transient bool
}

// survey reads every domain. One call returns the states of all domains, but their XML takes a call for each
// domain, so survey sends several of those calls at once.
func (c *connection) survey() ([]domain, error) {
	stats, err := c.ConnectGetAllDomainStats(nil, uint32(virt.DomainStatsState), 0)
	if err != nil {
		return nil, err
	}
	domains := make([]domain, len(stats))
	var g errgroup.Group
	g.SetLimit(pipelineDepth)
	var transient []virt.Domain
	g.Go(func() (err error) {
		transient, _, err = c.ConnectListAllDomains(1, virt.ConnectListDomainsTransient)
		return err
	})
	for i, record := range stats {
		g.Go(func() error {
			ds, err := c.describe(record.Dom)
			if err == nil {
				domains[i] = domain{Domain: record.Dom, descriptions: ds, state: stateIn(record.Params)}
			}
			return ignore(err, virt.ErrNoDomain)
		})
	}
	err = g.Wait()
	for i, dom := range domains {
		domains[i].transient = slices.ContainsFunc(transient, func(other virt.Domain) bool { return other.UUID == dom.UUID })
	}
	return slices.DeleteFunc(domains, func(dom domain) bool { return dom.Name == "" }), err
}

func stateIn(params []virt.TypedParam) (s state) {
	for _, p := range params {
		switch value, _ := p.Value.I.(int32); p.Field {
		case "state.state":
			s.DomainState = virt.DomainState(value)
		case "state.reason":
			s.reason = value
		}
	}
	return s
}

func (d *driver) Observe(ctx context.Context, _ []string) (drivers.Snapshot, error) {
	domains, err := query(ctx, d, (*connection).survey)
	var snapshot drivers.Snapshot
	for _, dom := range domains {
		snapshot.Sandboxes = append(snapshot.Sandboxes, dom.sandbox())
		snapshot.Markers = append(snapshot.Markers, dom.records(refOf(dom.Domain))...)
		snapshot.Notes = append(snapshot.Notes, dom.notes()...)
	}
	return snapshot, err
}

func (dom domain) sandbox() drivers.Sandbox {
	sb := drivers.Sandbox{
		Ref: refOf(dom.Domain), Version: dom.version(), Partial: true,
		Grace: defaultGrace, Survives: "keeps disks; loses memory", Owner: dom.live.owner(),
	}
	sb.Phase, sb.Detail = dom.state.phase()
	sb.Asleep = dom.state.DomainState == virt.DomainPmsuspended
	if sb.Phase == schema.Running {
		sb.StartedAt = dom.startedAt()
	}
	if dom.transient {
		sb.Transient = "it is a transient domain, which libvirt forgets when it stops"
	}
	for _, disk := range dom.live.Disks {
		if disk.writable() {
			sb.Storage = append(sb.Storage, disk.Source.String())
		}
		if disk.Transient != nil {
			sb.Survives += " and changes to the transient disk " + disk.Target.Dev
		}
	}
	if len(sb.Storage) == 0 {
		sb.Survives = "keeps its definition; loses memory, and has no disk"
	}
	return sb
}

func (d *driver) Inspect(ctx context.Context, ref drivers.Ref) (drivers.Sandbox, error) {
	sb, err := query(ctx, d, func(c *connection) (drivers.Sandbox, error) {
		_, sb, err := c.inspect(ref)
		return sb, err
	})
	if is(err, virt.ErrNoDomain) {
		return drivers.Sandbox{Ref: ref, Phase: schema.Missing}, nil
	}
	return sb, err
}

func (c *connection) inspect(ref drivers.Ref) (dom domain, sb drivers.Sandbox, err error) {
	if dom.Domain, dom.descriptions, err = c.find(ref); err != nil {
		return dom, sb, err
	}
	persistent, persistentErr := c.DomainIsPersistent(dom.Domain)
	autostart, autostartErr := c.DomainGetAutostart(dom.Domain)
	saved, savedErr := c.DomainHasManagedSaveImage(dom.Domain, 0)
	dom.state, err = c.state(dom.Domain)
	if err := cmp.Or(err, persistentErr, autostartErr, savedErr); err != nil {
		return dom, sb, err
	}

	dom.transient = persistent == 0
	sb = dom.sandbox()
	sb.Partial = false
	if autostart != 0 {
		sb.Revival = "autostart"
	}
	if saved != 0 {
		sb.Detail = "its memory is saved"
		sb.Warnings = []string{"it has a managed save, so a start brings back the programs that ran in it; to boot afresh: " +
			text.Command("virsh", "managedsave-remove", "--domain", dom.Name)}
	}
	return dom, sb, nil
}
