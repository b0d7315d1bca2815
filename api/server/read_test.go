package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

func TestPagesAreBoundedAndShowOneMoment(t *testing.T) {
	const fleet = 2*maxPageSize + 1
	f := newFixture(t, fleet)
	var surveys atomic.Int32
	f.fake.Intercept = func(_ context.Context, call drivertest.Call, next func() error) error {
		if call.Method == "Observe" {
			surveys.Add(1)
		}
		return next()
	}
	f.start()

	req, seen := &pb.ListSandboxesRequest{}, 0
	for _, step := range []struct{ ask, get int }{{0, defaultPageSize}, {1 << 30, maxPageSize}, {1, 1}, {900, 900}} {
		req.PageSize = int32(step.ask)
		page, err := f.client.ListSandboxes(t.Context(), req)
		rig.Must(t, err)
		for _, s := range page.Sandboxes {
			if seen++; s.Name != nameOf(seen-1) || s.Phase != pb.Phase_PHASE_RUNNING {
				t.Fatalf("number %d is %v", seen-1, s)
			}
		}
		if req.PageToken = page.NextPageToken; len(page.Sandboxes) != step.get || (req.PageToken == "") != (seen == fleet) {
			t.Fatalf("asked for %d, got %d and the token %q", step.ask, len(page.Sandboxes), req.PageToken)
		}
		f.fake.Change(nameOf(fleet-1), func(s *drivers.Sandbox) { s.Phase = schema.Suspended })
	}
	if surveys.Load() != 1 {
		t.Errorf("the engine was listed %d times", surveys.Load())
	}
}

func TestAnAbandonedListingExpires(t *testing.T) {
	f := newFixture(t, 2).start()
	var pageTokens []string
	for range maxListings + 1 {
		page, err := f.client.ListSandboxes(t.Context(), &pb.ListSandboxesRequest{PageSize: 1})
		rig.Must(t, err)
		pageTokens = append(pageTokens, page.NextPageToken)
	}
	wantError(t, errorFrom(f.client.ListSandboxes(t.Context(), &pb.ListSandboxesRequest{PageToken: pageTokens[0]})), connect.CodeAborted, "PAGE_EXPIRED")
	wantError(t, errorFrom(f.client.History(t.Context(), &pb.HistoryRequest{PageToken: pageTokens[1]})), connect.CodeAborted, "PAGE_EXPIRED")
	rig.Must(t, errorFrom(f.client.ListSandboxes(t.Context(), &pb.ListSandboxesRequest{PageToken: pageTokens[1]})))
}

func TestAListShowsWhatItCanOfATargetThatIsDown(t *testing.T) {
	f := newFixture(t, 1)
	f.fake.Intercept = func(context.Context, drivertest.Call, func() error) error { return errors.New("down") }
	page, err := f.start().client.ListSandboxes(t.Context(), &pb.ListSandboxesRequest{})
	rig.Must(t, err)
	if page.Sandboxes[0].Phase != pb.Phase_PHASE_UNKNOWN || page.Problems[0].Code != "UNREACHABLE" {
		t.Errorf("got %v", page)
	}
}

func TestPlanTakesASelectorAndATimeAndChangesNothing(t *testing.T) {
	f := newFixture(t, 2)
	expiry := time.Now().Add(time.Hour)
	for i := range f.desired.Sandboxes {
		f.desired.Sandboxes[i].ShutdownTime, f.desired.Sandboxes[i].Labels = expiry, map[string]string{"name": nameOf(i)}
	}
	now, err := f.start().client.Plan(t.Context(), &pb.PlanRequest{})
	rig.Must(t, err)
	later, err := f.client.Plan(t.Context(), &pb.PlanRequest{Selector: "name=s0001", At: timestamppb.New(expiry)})
	rig.Must(t, err)
	if now.Unchanged != 2 || len(later.Changes) != 1 || later.Changes[0].Name != "s0001" || later.Changes[0].Action != pb.Action_ACTION_SUSPEND {
		t.Errorf("now: %v\nlater: %v", now, later)
	}
	if events := f.history(); len(events) > 0 || f.fake.Get("s0001").Phase != schema.Running {
		t.Errorf("planning did this: %v", events)
	}
}

// post sends JSON as curl would.
func (f *fixture) post(method string, body io.Reader) (status int, reply string) {
	f.Helper()
	req, err := http.NewRequestWithContext(f.Context(), http.MethodPost, "http://"+f.address+"/"+pb.SandboxServiceName+"/"+method, body)
	rig.Must(f, err)
	req.Header.Set("Content-Type", "application/json")
	response, err := f.http2("Bearer " + f.secret).Do(req)
	rig.Must(f, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	rig.Must(f, err)
	return response.StatusCode, string(data)
}

func TestJSONIsStrictExplicitAndInert(t *testing.T) {
	f := newFixture(t, 1).start()
	status, reply := f.post("Hold", strings.NewReader(`{"names": ["s0000"], "reason": "r", "dryrun": true}`))
	if status != http.StatusBadRequest || !strings.Contains(reply, "dryrun") || f.get("s0000").Held {
		t.Errorf("a misspelt field: %d %s", status, reply)
	}
	_, reply = f.post("Hold", strings.NewReader(`{"names": ["s0000"], "reason": "\u202e##[error]", "dryRun": true}`))
	if !strings.Contains(reply, `"stopConfirmed":false`) || !strings.Contains(reply, `"reason":"\u202e##\u005berror]"`) {
		t.Errorf("a dry run: %s", reply)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestRequestsAreBounded(t *testing.T) {
	f := newFixture(t, 1).start()
	if status, reply := f.post("Hold", endless{}); status != http.StatusTooManyRequests || !strings.Contains(reply, "resource_exhausted") {
		t.Errorf("an endless request: %d %s", status, reply)
	}
	compressing := pb.NewSandboxServiceClient(f.http2("Bearer "+f.secret), "http://"+f.address, connect.WithSendGzip())
	for _, client := range []pb.SandboxServiceClient{f.client, f.grpc(), compressing} {
		if _, err := client.Hold(t.Context(), &pb.HoldRequest{Reason: strings.Repeat("x", maxRequestBytes)}); connect.CodeOf(err) != connect.CodeResourceExhausted {
			t.Errorf("a large request: %v", err)
		}
	}
}
