//go:build e2e

package kubernetes_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/schema"
)

const (
	past   = "2020-01-01T00:00:00Z"
	future = "2120-01-01T00:00:00Z"
	later  = "2121-01-01T00:00:00Z"
)

// configure declares an expiry, checks the difference, and checks that Configure ends it.
func (f *fixture) configure(ref drivers.Ref, at string, policy schema.ShutdownPolicy, want drivers.Difference) drivers.Sandbox {
	f.Helper()
	declared := schema.Sandbox{ShutdownPolicy: policy}
	if at != "" {
		exact, err := time.Parse(time.RFC3339, at)
		f.must(err)
		declared.ShutdownTime = exact.Add(time.Millisecond).In(time.FixedZone("east", 3600))
	}
	sb := f.inspect(ref)
	if got := f.driver.Diff(sb, declared); got != want {
		f.Errorf("Diff gives %+v, want %+v", got, want)
	}
	f.must(f.driver.Configure(f.ctx, sb, declared))
	sb = f.inspect(ref)
	if got := f.driver.Diff(sb, declared); got != (drivers.Difference{}) {
		f.Errorf("after Configure, Diff gives %+v", got)
	}
	return sb
}

func differs(summary string) drivers.Difference { return drivers.Difference{Summary: summary} }

func TestAnExpiredSandboxStaysDownWhenItsTimeIsMoved(t *testing.T) {
	f := parallel(t)
	sb := f.run("box", plain)
	f.configure(sb.Ref, past, "", differs("shutdownTime none → "+past))
	sb = f.await(sb.Ref, schema.Expired, schema.Running)
	f.refuses(f.driver.Resume(f.ctx, sb), "has expired")

	f.configure(sb.Ref, future, "", drivers.Difference{Summary: "shutdownTime " + past + " → " + future, Revives: true})
	sb = f.await(sb.Ref, schema.Suspended, schema.Starting, schema.Running)
	f.must(f.driver.Resume(f.ctx, sb))
	f.await(sb.Ref, schema.Running)
}

func TestOnlyAnActiveHoldKeepsOthersFromRevivingAnExpiredSandbox(t *testing.T) {
	f := parallel(t)
	f.Apply(t, sandboxManifest("box", plain+"  shutdownTime: "+past))
	sb := f.await(f.ref("box"), schema.Expired)
	f.must(f.mark(sb, "INC-1", schema.Released))
	f.contains(f.field("sandbox/box", ".spec.operatingMode"), "Running")

	f.must(f.mark(sb, "INC-2", schema.Active))
	f.await(sb.Ref, schema.Expired)
	f.patch("sandbox/box", `{"spec": {"shutdownTime": null}}`)
	f.await(sb.Ref, schema.Suspended, schema.Starting, schema.Running)
}

func TestUndeclaredExpiryIsLeftAloneUntilDisarmed(t *testing.T) {
	f := parallel(t)
	sb := f.run("box", plain+"  shutdownPolicy: Delete\n  shutdownTime: "+future)
	f.configure(sb.Ref, "", "", drivers.Difference{})
	sb = f.configure(sb.Ref, later, "", differs("shutdownTime "+future+" → "+later))
	f.contains(sb.Disposal, "shutdownPolicy Delete at "+later)
	f.contains(fmt.Sprint(sb.Warnings), "deletes the Sandbox and its volumes")

	f.must(f.driver.DisarmDisposal(f.ctx, sb))
	if sb = f.configure(sb.Ref, later, schema.Retain, drivers.Difference{}); sb.Disposal != "" || len(sb.Warnings) > 0 {
		t.Errorf("once disarmed it has %q and %q", sb.Disposal, sb.Warnings)
	}
}

func TestAnyExpiryOfAClaimIsADisposal(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	sb := f.claim("ttlSecondsAfterFinished: 60, shutdownTime: " + future)
	f.contains(sb.Disposal, "the claim's shutdownTime "+future+" and the claim's ttlSecondsAfterFinished 60")
	f.contains(fmt.Sprint(sb.Warnings), "Retain keeps only the claim")
	f.patch("sandboxclaim/research", `{"spec": {"lifecycle": {"shutdownPolicy": "DeleteForeground"}}}`)
	f.contains(fmt.Sprint(f.inspect(sb.Ref).Warnings), "and then the claim")

	f.configure(sb.Ref, later, "", differs("shutdownTime none → "+later+", the claim's shutdownTime "+future+" → "+later))
	f.must(f.driver.DisarmDisposal(f.ctx, sb))
	if sb = f.configure(sb.Ref, later, schema.Retain, drivers.Difference{}); sb.Disposal != "" {
		t.Errorf("once disarmed it has %q", sb.Disposal)
	}
}

func TestAClaimedSandboxExpiresAsDeclared(t *testing.T) {
	f := parallel(t)
	f.pool(0)
	sb := f.claim("")
	f.Write(t, "research", "sentinel")
	f.configure(sb.Ref, past, schema.Retain, differs("shutdownTime none → "+past))
	f.await(sb.Ref, schema.Expired)
	f.contains(f.Read(t, "research"), "sentinel")

	f.configure(sb.Ref, past, schema.Delete, differs("the claim's shutdownTime none → "+past+", the claim's shutdownPolicy Retain → Delete"))
	f.awaitEmpty()
}
