package reconcile_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
	"github.com/sandhold/sandhold/state"
)

type opener = func(context.Context) (io.ReadCloser, error)

func saying(words string) opener {
	return func(context.Context) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(words)), nil }
}

// writing opens a log that write feeds until the capture ends.
func writing(write func(context.Context, io.Writer)) opener {
	return func(ctx context.Context) (io.ReadCloser, error) {
		reader, writer := io.Pipe()
		go func() {
			write(ctx, writer)
			writer.CloseWithError(ctx.Err())
		}()
		return reader, nil
	}
}

// witness is a fake whose sandboxes each have a process list and a log.
type witness struct {
	*drivertest.Fake
	log opener
}

func (witness) Stakes() drivers.Stakes {
	return drivers.Stakes{Saves: "the process list and the log", Loses: "memory"}
}

func (witness) Lasting(drivers.Sandbox) []drivers.Exhibit { return nil }

func (w witness) Perishable(_ context.Context, sb drivers.Sandbox) ([]drivers.Exhibit, error) {
	return []drivers.Exhibit{
		{File: "processes.txt", About: "the process list", Open: saying("processes of " + sb.NativeID)},
		{File: "log.txt", About: "the log", Log: true, Open: w.log, Follow: w.log},
	}, nil
}

// scene is a yard whose holds save evidence.
type scene struct {
	*yard
	dir string
}

func newScene(t *testing.T, log opener) scene {
	t.Parallel()
	y := newYard(t)
	y.add("box", "")
	s := scene{y, filepath.Join(t.TempDir(), "evidence")}
	s.use(witness{y.fake, log})
	return s
}

func (s scene) use(driver drivers.Driver) {
	store, err := state.Open(s.Context(), s.path)
	s.must(err)
	s.Cleanup(func() { s.must(store.Close()) })
	s.Reconciler = reconcile.New(reconcile.Config{Store: store, EvidenceDir: s.dir, Open: func(schema.Target) (drivers.Driver, error) { return driver, nil }})
}

// stop holds box with a grace period, and sees it stopped.
func (s scene) stop(req reconcile.HoldRequest) *reconcile.Report {
	s.Helper()
	req.Names, req.Reason, req.ID, req.Grace = []string{"docker/box"}, "test", "H1", new(time.Minute)
	report, err := s.Hold(s.Context(), schema.Desired{}, req)
	s.must(err)
	s.expect("box", schema.Suspended)
	return report
}

// unpack returns the files of box's bundle, having checked them against its manifest.
func (s scene) unpack(r *reconcile.Reconciler) map[string]string {
	s.Helper()
	var archive bytes.Buffer
	_, err := r.Evidence(s.Context(), schema.Desired{}, reconcile.EvidenceRequest{Name: "docker/box"}, &archive)
	s.must(err)
	unzipped, err := gzip.NewReader(&archive)
	s.must(err)
	files, reader := map[string]string{}, tar.NewReader(unzipped)
	for header, err := reader.Next(); !errors.Is(err, io.EOF); header, err = reader.Next() {
		s.must(err)
		content, err := io.ReadAll(reader)
		s.must(err)
		if files[header.Name] = string(content); header.Mode != 0o600 || !filepath.IsLocal(header.Name) {
			s.Errorf("the archive has %+v", header)
		}
	}
	var manifest struct {
		Files []struct{ File, SHA256 string }
	}
	s.must(json.Unmarshal([]byte(files["manifest.json"]), &manifest))
	for _, f := range manifest.Files {
		if f.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(files[f.File]))) {
			s.Errorf("%s has another digest than the manifest says", f.File)
		}
	}
	if len(manifest.Files) != len(files)-1 {
		s.Errorf("the manifest lists %d of %d files", len(manifest.Files), len(files)-1)
	}
	return files
}

func TestNoTroubleWithALogKeepsASandboxRunning(t *testing.T) {
	for name, c := range map[string]struct {
		log            opener
		kept, manifest string
	}{
		"endless": {writing(func(ctx context.Context, w io.Writer) {
			for ctx.Err() == nil {
				fmt.Fprint(w, strings.Repeat("again\n", 5000))
			}
		}), "again\n", "it was still being read when the stop was over"},
		"hung midway": {writing(func(ctx context.Context, w io.Writer) {
			fmt.Fprintln(w, "so far")
			<-ctx.Done()
		}), "so far\n", `"cutShort": "it was still being read`},
		"hung beyond its context": {func(context.Context) (io.ReadCloser, error) {
			<-t.Context().Done()
			return nil, io.EOF
		}, "", `"missing": "it was still being read`},
		"forbidden": {func(context.Context) (io.ReadCloser, error) { return nil, drivers.ErrForbidden }, "", `"missing": "forbidden"`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, c.log)
			report := s.stop(reconcile.HoldRequest{})
			if missed := report.Evidence[0].Missed; len(missed) != 1 || len(report.Problems) > 0 {
				t.Errorf("missed %q, with the problems %v", missed, report.Problems)
			}
			files := s.unpack(s.Reconciler)
			if log := files["capture-1/log.txt"]; !strings.Contains(log, c.kept) || len(log) > 2<<20 || files["capture-1/processes.txt"] == "" {
				t.Errorf("kept %d bytes of the log, and the process list %q", len(log), files["capture-1/processes.txt"])
			}
			if !strings.Contains(files["manifest.json"], c.manifest) {
				t.Errorf("the manifest lacks %s:\n%s", c.manifest, files["manifest.json"])
			}
		})
	}
}

func TestOfALongLogTheLastLinesAreKept(t *testing.T) {
	read := make(chan struct{})
	s := newScene(t, writing(func(_ context.Context, w io.Writer) {
		fmt.Fprint(w, strings.Repeat("early\n", 1<<20), "last words\n")
		close(read)
	}))
	s.inject(func(_ context.Context, call drivertest.Call) error {
		if call.Method == "Suspend" {
			<-read
		}
		return nil
	})
	s.stop(reconcile.HoldRequest{})
	files := s.unpack(s.Reconciler)
	if log := files["capture-1/log.txt"]; len(log) > 2<<20 || !strings.HasPrefix(log, "early\n") || !strings.HasSuffix(log, "last words\n") {
		t.Errorf("kept %d bytes, from %.20q", len(log), log)
	}
	if !strings.Contains(files["manifest.json"], "only its last 2 MiB are kept") {
		t.Errorf("the manifest is %s", files["manifest.json"])
	}
}

func TestADiskThatFailsIsAWarningAndTheNextStopTriesAgain(t *testing.T) {
	s := newScene(t, saying("words"))
	s.must(os.WriteFile(s.dir, nil, 0o600))
	report := s.stop(reconcile.HoldRequest{})
	if len(report.Problems) != 1 || !strings.Contains(report.Problems[0].Message, "could not all be saved") || len(report.Evidence[0].Saved) > 0 {
		t.Errorf("got %+v", report)
	}
	s.must(os.Remove(s.dir))
	s.force("box", schema.Running)
	if again := s.stop(reconcile.HoldRequest{}).Evidence[0]; len(again.Saved) != 2 {
		t.Errorf("got %+v", again)
	}
}

func TestALogIsFollowedThroughTheStop(t *testing.T) {
	stopping := make(chan struct{})
	s := newScene(t, writing(func(_ context.Context, w io.Writer) {
		<-stopping
		fmt.Fprint(w, "last words")
	}))
	s.inject(func(_ context.Context, call drivertest.Call) error {
		if call.Method == "Suspend" {
			close(stopping)
		}
		return nil
	})
	s.stop(reconcile.HoldRequest{})
	if log := s.unpack(s.Reconciler)["capture-1/log.txt"]; log != "last words" {
		t.Errorf("the log is %q", log)
	}
}

// hastyWitness begins its stops with the marker, as Kubernetes does.
type hastyWitness struct{ witness }

func (hastyWitness) Hasten(context.Context, drivers.Sandbox, time.Duration) error { return nil }

func TestAMarkerThatBeginsTheStopComesAfterTheCapture(t *testing.T) {
	s := newScene(t, nil)
	var opened atomic.Bool
	s.use(hastyWitness{witness{s.fake, func(ctx context.Context) (io.ReadCloser, error) {
		time.Sleep(20 * time.Millisecond)
		opened.Store(true)
		return saying("words")(ctx)
	}}})
	s.inject(func(_ context.Context, call drivertest.Call) error {
		if call.Method == "Mark" && !opened.Load() {
			t.Error("the marker was written before the log was open")
		}
		return nil
	})
	s.stop(reconcile.HoldRequest{})
}

func TestNothingIsSavedUnasked(t *testing.T) {
	s := newScene(t, saying("words"))
	if got := s.stop(reconcile.HoldRequest{NoEvidence: true}).Evidence[0]; len(got.Saved) > 0 || !strings.Contains(got.Lost, "the process list") {
		t.Errorf("got %+v", got)
	}
	s.force("box", schema.Running)
	s.stop(reconcile.HoldRequest{}) // This is as a watcher would enforce it.
	if files := s.unpack(s.Reconciler); files["capture-1/log.txt"] != "" || !strings.Contains(files["manifest.json"], "--no-evidence") {
		t.Errorf("got %v", files)
	}
	s.add("other", "")
	suspended, err := s.Suspend(s.Context(), schema.Desired{}, reconcile.Scope{Names: []string{"docker/other"}})
	if err != nil || suspended.Evidence != nil {
		t.Errorf("a suspend gave %+v, %v", suspended.Evidence, err)
	}
	s.Reconciler = s.over(func(schema.Target) drivers.Driver { return witness{s.fake, saying("words")} })
	s.force("box", schema.Running)
	if got := s.stop(reconcile.HoldRequest{}).Evidence; got != nil {
		t.Errorf("without a folder, got %+v", got)
	}
}

func TestALargeHoldHasOnlySoManyLogsOpen(t *testing.T) {
	const sandboxes = 200
	var mu sync.Mutex
	var open []context.Context
	var most int
	count := func(ctx context.Context) { // A log counts as closed once its context has ended.
		mu.Lock()
		defer mu.Unlock()
		open = slices.DeleteFunc(append(open, ctx), func(ctx context.Context) bool { return ctx.Err() != nil })
		most = max(most, len(open))
	}
	s := newScene(t, func(ctx context.Context) (io.ReadCloser, error) {
		count(ctx)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	s.fleet(sandboxes - 1)
	report, err := s.Hold(s.Context(), schema.Desired{}, reconcile.HoldRequest{Scope: reconcile.Scope{Targets: []string{"docker"}}, All: true, Reason: "test"})
	s.must(err)
	mu.Lock()
	defer mu.Unlock()
	if len(report.Evidence) != sandboxes || most > 160 {
		t.Errorf("%d captures had %d logs open at once", len(report.Evidence), most)
	}
}

func TestABundleHasTheCaptureWhileTheBackEndIsDown(t *testing.T) {
	s := newScene(t, saying("words"))
	s.stop(reconcile.HoldRequest{})
	s.inject(func(context.Context, drivertest.Call) error { return errors.New("connection refused") })
	if files := s.unpack(s.Reconciler); files["capture-1/log.txt"] != "words" || !strings.Contains(files["manifest.json"], "connection refused") {
		t.Errorf("got %v", files)
	}
}

func TestBoundsByLabelHideTheCaptureOfAnEarlierSandboxOfTheName(t *testing.T) {
	s := newScene(t, saying("words"))
	s.stop(reconcile.HoldRequest{})
	_, err := s.Delete(s.Context(), schema.Desired{}, reconcile.DeleteRequest{Name: "docker/box"})
	s.must(err)
	labels := map[string]string{"team": "ml"}
	s.fake.Add(drivers.Sandbox{Ref: drivers.Ref{Name: "box"}, Phase: schema.Suspended, Labels: labels})
	if s.unpack(s.Reconciler)["capture-1/log.txt"] != "words" {
		t.Error("the capture is lost")
	}
	if files := s.unpack(s.Within(reconcile.Bounds{Labels: labels})); files["capture-1/log.txt"] != "" {
		t.Errorf("got %v", files)
	}
}
