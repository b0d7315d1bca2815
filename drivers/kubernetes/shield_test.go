//go:build e2e

package kubernetes_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

// These tests give a Sandbox or its pod what their creator may write, and then hold it.

// runWith is run with more metadata.
func (f *fixture) runWith(name, metadata string) drivers.Sandbox {
	f.Helper()
	f.Apply(f, sandboxManifest(name+", "+metadata, plain))
	return f.await(f.ref(name), schema.Running)
}

func (f *fixture) ownedBy(apiVersion, kind, name string) string {
	f.Helper()
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]",
		apiVersion, kind, name, f.field(kind+"/"+name, ".metadata.uid"))
}

const extensions = "extensions.agents.x-k8s.io/v1beta1"

func TestAnOwnerReferenceAloneGivesNeitherAClaimsNameNorAPoolsExemption(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	claimed := f.claim("")
	for name, owner := range map[string]string{
		"a-double": f.ownedBy(extensions, "SandboxClaim", "research"),
		"loafer":   f.ownedBy(extensions, "SandboxWarmPool", "pool"),
	} {
		sb := f.expect(f.runWith(name, owner).Ref, schema.Running, "")
		if sb.Name != f.ref(name).Name || sb.Owner+sb.Exempt != "" {
			t.Errorf("%s is seen as %+v", name, sb)
		}
		f.must(f.driver.Delete(f.ctx, f.hold(sb, "INC-1")))
	}
	if got := f.expect(f.ref("claim:research"), schema.Running, ""); got.Ref != claimed.Ref || len(f.markers(got)) > 0 {
		t.Errorf("the claim's sandbox is now %+v", got)
	}
}

func TestPodsThatTheControllerNeglectsAreStopped(t *testing.T) {
	f := parallel(t)
	undead := f.runWith("undead", "finalizers: [example.com/never]")
	f.Kubectl(t, "delete", "sandbox", "undead", "--wait=false")
	f.must(f.driver.Suspend(f.ctx, undead, undead.Grace))
	f.Kubectl(t, "wait", "--for", "delete", "pod/undead", "--timeout", "3m")
	if !f.expect(undead.Ref, schema.Deleting, "no pod").Stopped() {
		t.Error("it does not count as stopped")
	}

	twins := f.run("twins", plain)
	f.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: second, labels: %s, %s}, spec: {containers: [{name: main, image: %q}]}}",
		f.field("pod/twins", ".metadata.labels"), f.ownedBy("agents.x-k8s.io/v1beta1", "Sandbox", "twins"), kuberig.Image))
	f.await(twins.Ref, schema.Failed)
	f.must(f.driver.Suspend(f.ctx, twins, twins.Grace))
	f.await(twins.Ref, schema.Suspended)
}

func TestAnOrphanedPodIsNotTakenForAStoppedSandbox(t *testing.T) {
	f := parallel(t)
	sb := f.run("box", plain)
	f.Kubectl(t, "delete", "sandbox", "box", "--cascade=orphan")
	if f.expect(f.ref("box"), schema.Deleting, "pod box remains").Stopped() || f.inspect(sb.Ref).Stopped() {
		t.Error("it counts as stopped")
	}
	f.Kubectl(t, "delete", "pod", "box")
	f.await(sb.Ref, schema.Missing)
}

func TestFullAnnotationsDoNotKeepASandboxRunning(t *testing.T) {
	f := parallel(t)
	sb := f.runWith("box", "annotations: {a: "+strings.Repeat("x", 256<<10-10)+"}")
	f.refuses(f.mark(sb, "INC-1", schema.Active), "Too long")
	f.suspend(sb)
}

func TestASandboxCannotTurnTheGuardAside(t *testing.T) {
	f := parallel(t)
	f.Apply(t, sandboxManifest("sandhold-guard-probe", stubborn+"      terminationGracePeriodSeconds: 9223372036854775807\n  operatingMode: Suspended"))
	f.guard(drivers.GuardOptions{ProtectStorage: true})
	sb := f.inspect(f.ref("sandhold-guard-probe"))
	if sb.Grace <= 0 {
		t.Errorf("its grace period is %s", sb.Grace)
	}
	f.Kubectl(t, "annotate", "sandbox/sandhold-guard-probe", "sandhold.github.io/delete="+sb.NativeID)
	f.hold(sb, "INC-1")
	_, err := f.Try("", "delete", "sandbox/sandhold-guard-probe")
	f.fails(err, "is held by INC-1")
}

func TestAHoldDoesNotInheritAnAnnouncedDelete(t *testing.T) {
	f := parallel(t)
	f.guard(drivers.GuardOptions{})
	f.Apply(t, sandboxManifest("box", stubborn+"  operatingMode: Suspended"))
	sb := f.inspect(f.ref("box"))
	f.must(f.mark(sb, "INC-0", schema.Closed))
	f.unbind("rolebinding/releaser", "release-hold", "sandboxes")
	_, err := f.asUser("annotate", "sandbox/box", "sandhold.github.io/delete="+sb.NativeID)
	f.must(err)
	sb = f.hold(sb, "INC-1")
	_, err = f.asUser("delete", "sandbox/box")
	f.fails(err, needsVerb)
	f.refuses(f.driver.Delete(f.ctx, sb), needsVerb)

	// The namespace controller has no release-hold, and must not wait for ever.
	f.Kubectl(t, "create", "clusterrolebinding", f.Namespace+"-sweeper", "--clusterrole", "sandhold", "--user", f.Namespace+"-sweeper")
	f.Kubectl(t, "delete", "namespace", f.Namespace, "--wait=false")
	rig.Eventually(t, func() error {
		_, err := f.Try("", "delete", "sandbox/box", "--ignore-not-found", "--as", f.Namespace+"-sweeper")
		return err
	})
}
