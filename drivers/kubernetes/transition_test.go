//go:build e2e

package kubernetes_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/kuberig"
	"github.com/sandhold/sandhold/schema"
)

func TestAPodThatIgnoresSIGTERMIsStoppingUntilItIsGone(t *testing.T) {
	f := parallel(t)
	sb := f.run("box", stubborn)
	if sb.Grace != 30*time.Second {
		t.Errorf("the grace period is %s", sb.Grace)
	}
	f.must(f.driver.Suspend(f.ctx, sb, sb.Grace))
	f.Kubectl(t, "wait", "pod/box", "--for", "jsonpath={.metadata.deletionGracePeriodSeconds}=30")
	f.expect(sb.Ref, schema.Stopping, "terminating")
	f.await(sb.Ref, schema.Suspended, schema.Running, schema.Starting, schema.Failed, schema.Unknown)
	if f.Running(t, "box") {
		t.Error("it is Suspended, but its pod runs")
	}
}

func TestAShortGraceOverridesThePods(t *testing.T) {
	f := parallel(t)
	spec := stubborn + "      terminationGracePeriodSeconds: 86400\n"
	suspended, held := f.run("suspended", spec), f.run("held", spec)
	f.must(f.driver.Suspend(f.ctx, suspended, 0))
	f.must(f.driver.Hasten(f.ctx, held, 3*time.Second))
	f.hold(held, "INC-1")
	f.await(suspended.Ref, schema.Suspended, schema.Running)
}

func TestFilesInTheVolumeSurviveAHoldAndOthersDoNot(t *testing.T) {
	f := parallel(t)
	sb := f.run("box", plain)
	if want := "keeps /work; loses processes and all other files"; sb.Survives != want {
		t.Errorf("Survives is %q, want %q", sb.Survives, want)
	}
	f.Write(t, "box", "sentinel")
	f.Kubectl(t, "exec", "box", "--", "sh", "-c", "echo lost >/word")

	f.hold(sb, "INC-1")
	f.must(f.mark(sb, "INC-1", schema.Released))
	f.must(f.mark(sb, "INC-1", schema.Closed))
	sb = f.expect(sb.Ref, schema.Suspended, "")
	if len(sb.Warnings) > 0 {
		t.Errorf("an untouched volume gives %q", sb.Warnings)
	}
	f.must(f.driver.Resume(f.ctx, sb))
	f.await(sb.Ref, schema.Running)
	if got := f.Kubectl(t, "exec", "box", "--", "sh", "-c", "cat /work/word /word 2>/dev/null; :"); got != "sentinel" || f.Read(t, "box") != got {
		t.Errorf("the files hold %q", got)
	}
}

func TestAVolumeReplacedWhileSuspendedIsReported(t *testing.T) {
	f := parallel(t)
	sb := f.suspend(f.run("box", plain))
	f.Kubectl(t, "delete", "pvc", "work-box")
	f.contains(fmt.Sprint(f.inspect(sb.Ref).Warnings), "/work-box was ")

	f.Kubectl(t, "label", "sandbox", "box", "wake=controller")
	f.Kubectl(t, "wait", "--for", "create", "pvc/work-box")
	f.hold(sb, "INC-1") // It must not record the new volume as the right one.
	f.contains(fmt.Sprint(f.observe().Sandboxes[0].Warnings), "/work-box was replaced")
}

func TestWithoutTheControllerNoStopIsConfirmed(t *testing.T) {
	f := newFixture(t, kuberig.Boot(t))
	running, stale := f.run("running", plain), f.suspend(f.run("stale", plain))
	resumeController := f.PauseController(t)

	f.must(f.driver.Suspend(f.ctx, running, running.Grace))
	f.expect(running.Ref, schema.Stopping, "has not acknowledged")

	f.must(f.driver.Resume(f.ctx, stale))
	f.expect(stale.Ref, schema.Starting, "has not acknowledged")
	f.must(f.driver.Suspend(f.ctx, stale, stale.Grace))
	f.contains(f.field("sandbox/stale", `.status.conditions[?(@.type=="Suspended")].status`), "True")
	f.expect(stale.Ref, schema.Stopping, "has not acknowledged")

	// Nor does a fresh condition, while there is a pod.
	f.patch("sandbox/running", fmt.Sprintf(`{"status": {"conditions": [{"type": "Suspended", "status": "True", "reason": "PodTerminated",
		"message": "", "lastTransitionTime": "2027-01-01T00:00:00Z", "observedGeneration": %s}]}}`,
		f.field("sandbox/running", ".metadata.generation")), "--subresource", "status")
	f.expect(running.Ref, schema.Stopping, "has not deleted pod")

	resumeController()
	f.await(running.Ref, schema.Suspended, schema.Running)
	f.await(stale.Ref, schema.Suspended, schema.Running)
}

func TestAPodThatIsNotOwnedIsNeitherStoppedNorDeleted(t *testing.T) {
	f := parallel(t)
	sb := f.suspend(f.run("box", plain))
	f.Kubectl(t, "run", "box", "--image", kuberig.Image)
	f.must(f.driver.Suspend(f.ctx, sb, 0))
	if f.expect(sb.Ref, schema.Failed, "PodNotOwned").Stopped() {
		t.Error("it counts as stopped")
	}
	f.Kubectl(t, "delete", "pod", "box")
	f.await(sb.Ref, schema.Suspended)
}

func TestAServerOutOfServiceConfirmsNothing(t *testing.T) {
	f := parallel(t)
	sb := f.run("box", plain)

	f.Down(t)
	_, err := f.Open(t).Inspect(f.ctx, sb.Ref)
	f.refuses(err, "cannot reach the API server at "+f.driver.Info().Endpoint)

	f.Hang(t)
	ctx, cancel := context.WithTimeout(f.ctx, time.Second)
	defer cancel()
	got, err := f.driver.Inspect(ctx, sb.Ref)
	if f.fails(err, "did not answer in time"); got.Stopped() || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Inspect gives %s, %v", got.Phase, err)
	}

	f.Up(t)
	f.expect(sb.Ref, schema.Running, "")
}

func TestASandboxThatWasResumedSinceItWasSeenIsNotDeleted(t *testing.T) {
	f := parallel(t)
	sb := f.suspend(f.run("box", plain))
	f.must(f.Start(t, "box"))
	if err := f.driver.Delete(f.ctx, sb); !errors.Is(err, drivers.ErrStale) {
		t.Errorf("Delete gives %v", err)
	}
}

func TestAnOutsideDeleteIsDeletingAndThenMissing(t *testing.T) {
	f := parallel(t)
	sb := f.suspend(f.run("box", plain))
	f.patch("sandbox/box", `{"metadata": {"finalizers": ["example.com/wait"]}}`)
	f.Kubectl(t, "delete", "sandbox", "box", "--wait=false")
	if sb = f.expect(sb.Ref, schema.Deleting, "no pod"); !sb.Stopped() {
		t.Error("with no pod it does not count as stopped")
	}
	f.refuses(f.driver.Resume(f.ctx, sb), "being deleted")
	f.patch("sandbox/box", `{"metadata": {"finalizers": null}}`)
	f.await(sb.Ref, schema.Missing, schema.Suspended)
}

func TestADeletedSandboxIsNotMissingWhileItsPodRuns(t *testing.T) {
	f := parallel(t)
	sb := f.run("box", stubborn+"      terminationGracePeriodSeconds: 86400\n")
	f.Kubectl(t, "delete", "sandbox", "box")
	f.Kubectl(t, "wait", "pod/box", "--for", "jsonpath={.metadata.deletionTimestamp}")
	for _, ref := range []drivers.Ref{sb.Ref, f.ref("box")} {
		if f.expect(ref, schema.Deleting, "pod box remains").Stopped() {
			t.Error("it counts as stopped")
		}
	}
	f.Kubectl(t, "delete", "pod", "box", "--force")
	f.await(sb.Ref, schema.Missing)
}

func TestAFinishedPodIsFailedAndRunsAgainAfterASuspend(t *testing.T) {
	f := parallel(t)
	f.Apply(t, sandboxManifest("box", strings.Replace(stubborn, `[sleep, "86400"]`, `[sh, -c, "exit 3"], env: [{name: KEY, value: hunter2}]`, 1)+"      restartPolicy: Never\n"))
	sb := f.await(f.ref("box"), schema.Failed)
	if seen := fmt.Sprintf("%+v %+v", sb, f.observe()); strings.Contains(seen, "hunter2") {
		t.Errorf("the environment is echoed: %s", seen)
	}
	f.must(f.driver.Resume(f.ctx, f.suspend(sb)))
	f.Kubectl(t, "wait", "--for", "create", "pod/box")
}

func TestOtherWritesCauseNoFalseConflict(t *testing.T) {
	f := parallel(t)
	sb := f.suspend(f.run("box", plain))
	var writer sync.WaitGroup
	defer writer.Wait()
	ctx, stop := context.WithCancel(f.ctx)
	defer stop()
	writer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if _, err := f.Try("", "label", "sandbox", "box", "--overwrite", fmt.Sprint("n=", i)); err != nil {
				t.Error(err)
			}
		}
	})
	for range 20 { // Each sets off status writes that race with the next.
		f.must(f.driver.Resume(f.ctx, sb))
		f.must(f.driver.Suspend(f.ctx, sb, sb.Grace))
	}
}

func TestAnUnreadableMarkerIsHeldAndNotOverwritten(t *testing.T) {
	f := parallel(t)
	sb := f.run("box", plain)
	f.Kubectl(t, "annotate", "sandbox", "box", marker+`={"format":2}`)
	if got := f.markers(sb); len(got) != 1 || got[0].Fault == "" || got[0].NativeID != sb.NativeID {
		t.Errorf("the records are %+v", got)
	}
	f.refuses(f.mark(sb, "INC-1", schema.Active), "needs a newer sandhold")
	f.suspend(sb)
}

func TestASettledSandboxIsNotWrittenTo(t *testing.T) {
	f := parallel(t)
	sb := f.hold(f.run("box", plain), "INC-1")
	rig.Eventually(t, func() error { // The controller may still be writing the status.
		before := f.field("sandbox/box", ".metadata.resourceVersion")
		f.must(errors.Join(f.mark(sb, "INC-1", schema.Active), f.driver.Suspend(f.ctx, sb, 0), f.driver.DisarmDisposal(f.ctx, sb),
			f.driver.Configure(f.ctx, sb, schema.Sandbox{ShutdownPolicy: schema.Retain})))
		if f.field("sandbox/box", ".metadata.resourceVersion") != before {
			return errors.New("repeating the calls changes the object")
		}
		return nil
	})
}
