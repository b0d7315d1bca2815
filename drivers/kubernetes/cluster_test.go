//go:build e2e

package kubernetes_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

func TestMain(m *testing.M) { rig.Main(m, schema.Kubernetes, nil) }

func TestConformance(t *testing.T) {
	t.Parallel()
	drivertest.Run(t, kuberig.Boot(t))
}

const (
	marker = "sandhold.github.io/holds"

	plain = kuberig.Blueprint
	// stubborn ignores SIGTERM, as a process 1 with no handler does.
	stubborn = `
  podTemplate:
    spec:
      containers: [{name: main, image: "` + kuberig.Image + `", command: [sleep, "86400"]}]
`
)

type driver interface {
	drivers.Driver
	drivers.Disarmer
	drivers.Hastener
	drivers.Authorizer
	drivers.Configurer
	drivers.Noter
	drivers.Watcher
	drivers.Guarder
}

// fixture is a namespace, and a driver with the rights of the shipped RBAC.
type fixture struct {
	testing.TB
	*kuberig.Engine
	driver driver
	ctx    context.Context
}

func newFixture(t testing.TB, e *kuberig.Engine) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return &fixture{t, e, e.Open(t).(driver), ctx}
}

func parallel(t *testing.T) *fixture {
	t.Parallel()
	return newFixture(t, kuberig.Boot(t))
}

func (f *fixture) must(err error) {
	f.Helper()
	rig.Must(f, err)
}

func (f *fixture) ref(name string) drivers.Ref { return drivers.Ref{Name: f.Namespace + "/" + name} }

func sandboxManifest(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: agents.x-k8s.io/v1beta1\nkind: Sandbox\nmetadata: {name: %s}\nspec:%s", name, spec)
}

// run makes a Sandbox and waits until it is Running.
func (f *fixture) run(name, spec string) drivers.Sandbox {
	f.Helper()
	f.Apply(f, sandboxManifest(name, spec))
	return f.await(f.ref(name), schema.Running)
}

// pool makes the warm pool that claims draw on.
func (f *fixture) pool(replicas int) {
	f.Helper()
	f.Apply(f, fmt.Sprintf(`
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: template}
spec:%s---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: pool}
spec: {replicas: %d, sandboxTemplateRef: {name: template}}
`, plain, replicas))
}

// claim makes the claim "research" and waits until it is Running.
func (f *fixture) claim(lifecycle string) drivers.Sandbox {
	f.Helper()
	f.Apply(f, fmt.Sprintf(`
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata: {name: research}
spec: {warmPoolRef: {name: pool}, lifecycle: {%s}}
`, lifecycle))
	return f.await(f.ref("claim:research"), schema.Running)
}

func (f *fixture) patch(object, patch string, flags ...string) {
	f.Helper()
	f.Kubectl(f, append([]string{"patch", object, "--type", "merge", "--patch", patch}, flags...)...)
}

func (f *fixture) field(object, path string) string {
	f.Helper()
	return f.Kubectl(f, "get", object, "--output", "jsonpath={"+path+"}")
}

func (f *fixture) inspect(ref drivers.Ref) drivers.Sandbox {
	f.Helper()
	sb, err := f.driver.Inspect(f.ctx, ref)
	f.must(err)
	for _, c := range sb.Conditions {
		if c.Status == "True" && (c.Type == "Ready" && sb.Phase != schema.Running || c.Type == "Suspended" && !sb.Stopped()) {
			f.Errorf("the condition %+v contradicts the phase %s", c, sb.Phase)
		}
	}
	return sb
}

func (f *fixture) observe() drivers.Snapshot {
	f.Helper()
	snapshot, err := f.driver.Observe(f.ctx, nil)
	f.must(err)
	return snapshot
}

// await waits for the phase, and fails if it sees any of never on the way.
func (f *fixture) await(ref drivers.Ref, phase schema.Phase, never ...schema.Phase) (sb drivers.Sandbox) {
	f.Helper()
	rig.Eventually(f, func() error {
		if sb = f.inspect(ref); slices.Contains(never, sb.Phase) {
			f.Fatalf("on its way to %s, %s was %s (%s)", phase, ref.Name, sb.Phase, sb.Detail)
		}
		if sb.Phase != phase {
			return fmt.Errorf("%s is %s (%s), want %s", ref.Name, sb.Phase, sb.Detail, phase)
		}
		return nil
	})
	return sb
}

// expect checks that Inspect and Observe both give the phase now.
func (f *fixture) expect(ref drivers.Ref, phase schema.Phase, detail string) drivers.Sandbox {
	f.Helper()
	sb, all := f.inspect(ref), f.observe().Sandboxes
	if sb.Phase != phase || !strings.Contains(sb.Detail, detail) {
		f.Fatalf("%s is %s (%s), want %s (%s)", ref.Name, sb.Phase, sb.Detail, phase, detail)
	}
	if !slices.ContainsFunc(all, func(listed drivers.Sandbox) bool { return listed.Ref == sb.Ref && listed.Phase == phase }) {
		f.Fatalf("Observe does not have %s as %s: %+v", ref.Name, phase, all)
	}
	return sb
}

func (f *fixture) suspend(sb drivers.Sandbox) drivers.Sandbox {
	f.Helper()
	f.must(f.driver.Suspend(f.ctx, sb, sb.Grace))
	return f.await(sb.Ref, schema.Suspended, schema.Running)
}

func record(sb drivers.Sandbox, id string, state schema.HoldState) schema.Record {
	return schema.Record{Name: sb.Name, NativeID: sb.NativeID, Hold: schema.Hold{
		ID: id, State: state, Reason: "odd <traffic> & more, ünï", Actor: "tester", CreatedAt: time.Date(2027, 1, 2, 9, 14, 0, 0, time.UTC),
	}}
}

func (f *fixture) mark(sb drivers.Sandbox, id string, state schema.HoldState) error {
	return f.driver.Mark(f.ctx, sb, []schema.Record{record(sb, id, state)})
}

func (f *fixture) hold(sb drivers.Sandbox, id string) drivers.Sandbox {
	f.Helper()
	f.must(f.mark(sb, id, schema.Active))
	return f.await(sb.Ref, schema.Suspended, schema.Running)
}

func (f *fixture) markers(sb drivers.Sandbox) []schema.Record {
	f.Helper()
	records, err := f.driver.Markers(f.ctx, sb)
	f.must(err)
	return records
}

func (f *fixture) contains(text, want string) {
	f.Helper()
	if !strings.Contains(text, want) {
		f.Errorf("got %q, want it to contain %q", text, want)
	}
}

func (f *fixture) fails(err error, want string) {
	f.Helper()
	f.contains(fmt.Sprint(err), want)
}

// refuses is fails for an error that must say that nothing was changed.
func (f *fixture) refuses(err error, want string) {
	f.Helper()
	if f.fails(err, want); !errors.Is(err, drivers.ErrNoEffect) {
		f.Errorf("%v does not wrap ErrNoEffect", err)
	}
}
