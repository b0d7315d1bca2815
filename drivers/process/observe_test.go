package process_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sandhold/sandhold/drivers/process"
	"github.com/sandhold/sandhold/internal/base/ledger"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestTheRootFollowsTheTargetAndThenTheEnvironment(t *testing.T) {
	for _, c := range []struct{ host, state, home, want string }{
		{"/no/such//host/", "/no/state", "/no/home", "/no/such/host"},
		{"", "/no/state", "/no/home", "/no/state/sandhold/process"},
		{"", "relative", "/no/home", "/no/home/.local/state/sandhold/process"},
		{"relative", "/no/state", "/no/home", ""},
		{"", "", "", ""},
	} {
		var got string
		d, err := process.Open(schema.Target{Host: c.host}, rig.Lookup([]string{"XDG_STATE_HOME=" + c.state, "HOME=" + c.home}))
		if err == nil {
			got = d.Info().Endpoint
		}
		if got != c.want {
			t.Errorf("%+v gives %q, %v", c, got, err)
		}
	}
}

func TestLookingCreatesNothing(t *testing.T) {
	f := setup(t)
	_, err := f.Observe(t.Context(), []string{"box"})
	rig.Must(t, err)
	_, err = f.Markers(t.Context(), f.expect("box", schema.Missing))
	rig.Must(t, err)
	if exists(filepath.Dir(f.Info().Endpoint)) {
		t.Error("the root's parent was created")
	}
}

func TestADamagedMarkerHoldsItsOwnSandboxOnly(t *testing.T) {
	f := setup(t)
	held, free := f.create(f.declare("box", "box", forever)), f.create(f.declare("free", "free", forever))
	f.hold(held)
	files, err := filepath.Glob(filepath.Join(f.Info().Endpoint, "markers", "*"))
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(files[0], []byte("{"), 0o600))

	snapshot, err := f.Observe(t.Context(), nil)
	rig.Must(t, err)
	markers, err := f.Markers(t.Context(), held)
	rig.Must(t, err)
	for _, records := range [][]schema.Record{snapshot.Markers, markers} {
		l := ledger.New(records)
		if got := l.Binding(held); len(got) != 1 || got[0].Fault == "" || len(l.Binding(free)) != 0 {
			t.Errorf("the records are %+v", records)
		}
	}
}

// BenchmarkObserve looks at sandboxes whose commands have exited.
func BenchmarkObserve(b *testing.B) {
	for _, n := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			f := newFixture(b)
			for i := range n {
				name := fmt.Sprint("box", i)
				rig.Must(b, f.Resume(b.Context(), f.create(f.declare(name, name, "exit"))))
			}
			for b.Loop() {
				_, err := f.Observe(b.Context(), nil)
				rig.Must(b, err)
			}
		})
	}
}
