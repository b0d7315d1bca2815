//go:build e2e

package kubernetes_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

const needsVerb = "takes the verb release-hold"

func (f *fixture) take(steps []drivers.GuardStep, err error) {
	f.Helper()
	f.must(err)
	for _, step := range steps {
		f.must(step.Do(f.ctx))
	}
}

func (f *fixture) guard(opts drivers.GuardOptions) {
	f.Helper()
	var installer drivers.Guarder = f.driver
	if opts.ProtectStorage { // That takes the right to list the Sandboxes of the whole cluster.
		installer = f.admin().(drivers.Guarder)
	}
	f.take(installer.PlanInstall(f.ctx, opts))
}

func (f *fixture) verify(verified, protectsStorage bool) {
	f.Helper()
	rig.Eventually(f, func() error {
		status, err := f.driver.VerifyGuard(f.ctx)
		if f.must(err); status.Verified != verified || status.ProtectsStorage != protectsStorage {
			return fmt.Errorf("the guard's status is %+v", status)
		}
		return nil
	})
}

// asUser runs kubectl with the driver's rights.
func (f *fixture) asUser(args ...string) (string, error) {
	return rig.Command(f.Env(), "", append([]string{"kubectl"}, args...)...)
}

// unbind takes a role from the driver's user, and waits until a request shows it.
func (f *fixture) unbind(binding string, request ...string) {
	f.Helper()
	f.Kubectl(f, "delete", binding)
	rig.Eventually(f, func() error {
		if _, err := f.asUser(append([]string{"auth", "can-i"}, request...)...); err == nil {
			return fmt.Errorf("the user can still %s", request)
		}
		return nil
	})
}

func TestInstallingTheGuardIsIdempotentAndReversible(t *testing.T) {
	f := parallel(t)
	sb := f.hold(f.run("box", plain), "INC-1")
	f.verify(false, false)
	for _, protect := range []bool{false, true, false} {
		opts := drivers.GuardOptions{ProtectStorage: protect}
		f.guard(opts)
		if status, err := f.driver.VerifyGuard(f.ctx); !status.Verified || status.ProtectsStorage != protect {
			t.Errorf("right after installing with %+v, the status is %+v, %v", opts, status, err)
		}
		if steps, err := f.driver.PlanInstall(f.ctx, opts); len(steps) > 0 || err != nil {
			t.Errorf("once installed, the plan is %+v, %v", steps, err)
		}
	}
	f.fails(f.Start(t, "box"), ledger.Veto(schema.Kubernetes, sb, f.markers(sb)))

	f.take(f.driver.PlanUninstall(f.ctx, drivers.GuardOptions{}))
	if steps, err := f.driver.PlanUninstall(f.ctx, drivers.GuardOptions{}); len(steps) > 0 || err != nil {
		t.Errorf("once uninstalled, the plan is %+v, %v", steps, err)
	}
	f.must(f.Start(t, "box"))
}

func TestThePrintedGuardIsVerifiedByItsEffect(t *testing.T) {
	f := parallel(t)
	f.unbind("clusterrolebinding/"+f.Namespace, "get", "validatingadmissionpolicies/sandhold-"+f.Namespace)
	_, err := f.driver.PlanInstall(f.ctx, drivers.GuardOptions{})
	f.fails(err, "cluster administrator")

	files, err := f.driver.GuardFiles(drivers.GuardOptions{})
	f.must(err)
	f.Apply(t, files[0].Content)
	f.verify(true, false)
	f.patch("validatingadmissionpolicybinding/sandhold-"+f.Namespace, `{"spec": {"validationActions": ["Audit"]}}`)
	f.verify(false, false)
	f.awaitEmpty()
}

func TestTheGuardRefusesEveryStartUntilTheRelease(t *testing.T) {
	f := parallel(t)
	f.guard(drivers.GuardOptions{})
	sb := f.suspend(f.run("box", plain))
	f.must(f.Start(t, "box"))

	hold := record(sb, "INC-1", schema.Active)
	hold.Freeze = true
	hold.Reason = "##[error] \u202e\"state\":\"Released\"}"
	f.must(f.driver.Mark(f.ctx, sb, []schema.Record{hold}))
	sb = f.await(sb.Ref, schema.Suspended)
	for _, patch := range []string{
		`{"spec": {"operatingMode": "Running"}}`,
		`{"spec": {"operatingMode": null}}`,
		`{"spec": {"operatingMode": "Running"}, "metadata": {"annotations": null}}`,
	} {
		_, err := f.Try("", "patch", "sandbox/box", "--type", "merge", "--patch", patch)
		f.fails(err, `is held by INC-1 "##\x5berror] ?\"state\":\"Released\"}"; to release it`)
	}
	f.refuses(f.driver.Resume(f.ctx, sb), "the guard refused: "+sb.Name+" is held by INC-1")
	f.Kubectl(t, "label", "sandbox/box", "other=edits")

	f.must(f.mark(sb, "INC-1", schema.Released))
	f.must(f.Start(t, "box"))

	f.suspend(sb)
	for _, text := range []string{"", "none", "{}", `{"format":2,"holds":[]}`} {
		f.Kubectl(t, "annotate", "sandbox/box", "--overwrite", marker+"="+text)
		f.fails(f.Start(t, "box"), "counts as held")
	}
	f.Remove(t, "box")
}

func TestOnlyAReleaserLiftsOrAltersAHold(t *testing.T) {
	f := parallel(t)
	f.guard(drivers.GuardOptions{})
	f.pool(0)
	sb := f.claim("")
	f.must(f.mark(sb, "INC-0", schema.Released))
	f.unbind("rolebinding/releaser", "release-hold", "sandboxes")

	f.hold(sb, "INC-2")
	f.hold(sb, "INC-1")
	f.must(f.mark(sb, "INC-0", schema.Closed)) // It has been lifted already.
	f.fails(f.Start(t, "research"), ledger.Veto(schema.Kubernetes, sb, f.markers(sb)))
	f.refuses(f.mark(sb, "INC-1", schema.Released), needsVerb)
	f.refuses(f.mark(sb, "INC-1", schema.Closed), needsVerb)
	f.refuses(f.mark(sb, "INC-9", schema.Released), needsVerb)

	// A hold is placed even though a release in the same call is refused.
	f.fails(f.driver.Mark(f.ctx, sb, []schema.Record{record(sb, "INC-1", schema.Released), record(sb, "INC-3", schema.Active)}), needsVerb)
	text := f.field("sandbox/research", `.metadata.annotations.sandhold\.github\.io/holds`)
	f.contains(text, `"INC-3","state":"Active"`)

	appended := func(record string) string {
		return "=" + strings.TrimSuffix(text, "]}") + `,{"name":"` + sb.Name + `",` + record + "}]}"
	}
	for _, object := range []string{"sandbox/research", "sandboxclaim/research"} {
		for _, change := range []string{
			"-",
			"=unreadable",
			"=" + strings.Replace(text, "odd", "fine", 1),
			"=" + strings.Replace(text, "INC-1", "INC-7", 1),
			appended(`"id":"INC-1","state":"Released"`),
			appended(`"id":"INC-1","state":"Active","reason":"another"`),
			appended(`"id":"INC-8","state":"Active","ID":"INC-1","STATE":"Closed"`),
		} {
			_, err := f.asUser("annotate", object, "--overwrite", marker+change)
			f.fails(err, needsVerb)
		}
	}
}

func TestTheGuardCopesWithALongHistory(t *testing.T) {
	f := parallel(t)
	f.guard(drivers.GuardOptions{})
	sb := f.run("box", plain)
	var history []schema.Record
	for i := range 500 {
		history = append(history, record(sb, fmt.Sprintf("h-%08d", i), schema.Closed))
	}
	f.must(f.driver.Mark(f.ctx, sb, history))
	f.unbind("rolebinding/releaser", "release-hold", "sandboxes")
	f.hold(sb, "INC-1")
	f.fails(f.Start(t, "box"), "is held by INC-1")
}

func TestProtectedStorageIsDeletedOnlyByTheDriver(t *testing.T) {
	f := parallel(t)
	f.guard(drivers.GuardOptions{ProtectStorage: true})
	f.pool(0)
	f.run("unheld", plain)
	held := []drivers.Sandbox{f.hold(f.run("box", plain), "INC-1"), f.hold(f.claim(""), "INC-1")}
	f.Remove(t, "unheld")
	for _, object := range []string{"sandbox/box", "sandbox/research", "sandboxclaim/research"} {
		_, err := f.Try("", "delete", object)
		f.fails(err, "to delete it: sandhold delete kubernetes/"+f.Namespace)
	}
	_, err := f.Try("", "delete", "--raw", "/apis/agents.x-k8s.io/v1beta1/namespaces/"+f.Namespace+"/sandboxes")
	f.fails(err, "is held by INC-1")

	for _, object := range []string{"pvc/work-box", "pvc/work-research"} {
		_, err := f.Try("", "delete", object)
		f.fails(err, "this volume belongs to the held sandbox "+f.Namespace)
	}

	for _, sb := range held {
		f.must(f.driver.Delete(f.ctx, sb))
	}
	f.awaitEmpty()
}

func TestProtectedVolumesOutliveTheirNamespaceUntilTheRelease(t *testing.T) {
	f := parallel(t)
	f.Apply(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shared}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}`)
	f.Apply(t, sandboxManifest("mounter", stubborn+"      volumes: [{name: v, persistentVolumeClaim: {claimName: shared}}]\n  operatingMode: Suspended"))
	box := f.run("box", plain)
	f.Write(t, "box", "evidence")
	held := []drivers.Sandbox{f.hold(box, "INC-1"), f.hold(f.inspect(f.ref("mounter")), "INC-1")}
	f.guard(drivers.GuardOptions{ProtectStorage: true}) // It covers the holds that are there already.
	_, err := f.Try("", "delete", "pvc/shared")
	f.fails(err, "the held sandbox "+f.Namespace+"/mounter")

	f.Kubectl(t, "delete", "namespace", f.Namespace, "--wait=false")
	f.Kubectl(t, "wait", "namespace/"+f.Namespace, "--for", "condition=NamespaceDeletionContentFailure", "--timeout", "3m")
	if got := f.Read(t, "box"); got != "evidence" || f.field("pvc/work-box", ".metadata.deletionTimestamp") != "" {
		t.Fatalf("the volume has %q, or is being deleted", got)
	}

	admin := f.admin() // The namespace's RoleBindings are gone.
	for _, sb := range held {
		f.must(admin.Mark(f.ctx, sb, []schema.Record{record(sb, "INC-1", schema.Released)}))
	}
	f.awaitEmpty()
}

func (f *fixture) admin() drivers.Driver {
	f.Helper()
	return open(f.TB, schema.Target{}, "KUBECONFIG="+rig.Lookup(f.Env())("RIG_ADMIN_KUBECONFIG"), "SANDHOLD_GUARD_NAMESPACE="+f.Namespace)
}

func TestStorageIsNotCalledProtectedWithoutThePolicyForVolumes(t *testing.T) {
	f := parallel(t)
	f.Apply(t, sandboxManifest("box", stubborn+"  operatingMode: Suspended"))
	f.guard(drivers.GuardOptions{ProtectStorage: true})
	f.verify(true, true)
	steps, err := f.driver.PlanInstall(f.ctx, drivers.GuardOptions{})
	f.must(err)
	f.contains(steps[len(steps)-1].Summary, "NO LONGER PROTECTS")

	f.Kubectl(t, "delete", "validatingadmissionpolicybinding/sandhold-"+f.Namespace+".volumes")
	f.verify(true, false)
	status, err := f.driver.VerifyGuard(f.ctx)
	f.must(err)
	f.contains(status.Detail, "does not protect the volumes")
}

func TestMayMarkSeesRBACAndTheGuardAndWritesNothing(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	sb := f.hold(f.claim(""), "INC-1")
	gone := drivers.Sandbox{Ref: f.ref("gone"), Phase: schema.Missing}
	expect := func(state schema.HoldState, refusal string) {
		t.Helper()
		for _, sb := range []drivers.Sandbox{sb, gone} {
			err := f.driver.MayMark(f.ctx, sb, []schema.Record{record(sb, "INC-1", state)})
			if refusal == "" {
				f.must(err)
			} else if f.refuses(err, refusal); !errors.Is(err, drivers.ErrForbidden) {
				t.Errorf("%v does not wrap ErrForbidden", err)
			}
		}
	}
	expect(schema.Released, "")
	f.unbind("rolebinding/releaser", "release-hold", "sandboxes")
	expect(schema.Released, "") // Only the guard asks for the verb.
	f.guard(drivers.GuardOptions{})
	expect(schema.Released, "release-hold")
	expect(schema.Active, "")
	if err := f.driver.Resume(f.ctx, f.inspect(sb.Ref)); err == nil || errors.Is(err, drivers.ErrForbidden) {
		t.Errorf("a start that no right would allow gives %v", err)
	}
	for _, r := range f.markers(sb) {
		if r.State != schema.Active {
			t.Errorf("asking wrote %+v", r)
		}
	}

	f.Kubectl(t, "create", "role", "reader", "--verb", "get,list", "--resource", "sandboxes,sandboxclaims")
	f.Kubectl(t, "create", "rolebinding", "reader", "--role", "reader", "--serviceaccount", f.Namespace+":sandhold")
	f.unbind("rolebinding/sandhold", "patch", "sandboxes")
	expect(schema.Released, "patch")
}

func TestACopiedManifestHasAHoldOfItsOwn(t *testing.T) {
	f := parallel(t)
	f.guard(drivers.GuardOptions{})
	original := f.hold(f.run("box", plain), "INC-1")
	text := f.field("sandbox/box", `.metadata.annotations.sandhold\.github\.io/holds`)
	f.Apply(t, sandboxManifest(fmt.Sprintf("copy, annotations: {%s: %q}", marker, text), plain+"  operatingMode: Suspended"))
	copied := f.await(f.ref("copy"), schema.Suspended)
	if got := f.markers(copied); len(got) != 1 || got[0] != record(copied, "INC-1", schema.Active) {
		t.Fatalf("the copy has the records %+v", got)
	}
	f.fails(f.Start(t, "copy"), "is held by INC-1")
	f.must(f.mark(copied, "INC-1", schema.Released))
	f.must(f.Start(t, "copy"))
	holds := ledger.New(f.observe().Markers)
	if got := holds.Binding(original); len(got) != 1 || got[0].State != schema.Active {
		t.Errorf("the original has the holds %+v", got)
	}

	// A name that sandhold itself marks an object under, as after the loss of its claim, is kept.
	former := record(drivers.Sandbox{Ref: drivers.Ref{Name: f.Namespace + "/claim:gone", NativeID: copied.NativeID}}, "INC-2", schema.Active)
	f.unbind("rolebinding/releaser", "release-hold", "sandboxes")
	f.must(f.driver.Mark(f.ctx, copied, []schema.Record{former}))
	if got := f.markers(copied); !slices.Contains(got, former) || !slices.Contains(got, record(copied, "INC-1", schema.Released)) {
		t.Errorf("marked under a former name, it has the records %+v", got)
	}
}
