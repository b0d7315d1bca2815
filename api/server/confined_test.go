package server

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/internal/front/tokens"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

type fields = map[string]any

// wake stands for GET /wake/NAME among the methods.
const wake = "wake"

// confinementCases has, for each method, the requests to make. Each is made once for every way
// to choose sandboxes that the method has. They run in the order of the service.
var confinementCases = map[string][]fields{
	"ListSandboxes":  {{}, {"held": true, "check": true}, {"openHolds": true}, {"all": true}},
	"GetSandbox":     {{}},
	"WatchSandboxes": {{}},
	"Plan":           {{}},
	"History":        {{"pageSize": 2}, {"holdId": "secret-hold"}},
	"Evidence":       {{}},
	"Suspend":        {{}},
	"Resume":         {{}, {"holdId": "secret-hold"}},
	"Lease":          {{"duration": "600s"}, {"end": true}},
	wake:             {{}},
	"Hold":           {{"reason": "r", "holdId": "H", "dryRun": true}, {"reason": "r", "holdId": "H"}, {"reason": "r", "holdId": "A", "all": true, "dryRun": true}},
	"Release":        {{"holdId": "secret-hold", "all": true}, {"holdId": "secret-hold"}, {"holdId": "H", "all": true}, {"holdId": "own-hold"}},
	"Close":          {{"holdId": "secret-hold", "all": true}, {"holdId": "secret-hold"}, {"holdId": "H", "all": true}},
	"Delete":         {{}},
}

// confinements has the tenant within each token's bounds, and then those outside.
var confinements = map[string]struct {
	limits  tokens.Limits
	tenants []tenant
}{
	"namespace": {tokens.Limits{Namespaces: []string{"ours"}}, []tenant{{"own", "prod", "ours"}, {"secret", "prod", "secret-ns"}, {"secret2", "lab", ""}}},
	"target":    {tokens.Limits{Target: "lab"}, []tenant{{"own", "lab", ""}, {"secret", "prod", "ours"}}},
	"sibling":   {tokens.Limits{Target: "prod"}, []tenant{{"own", "prod", "ours"}, {"secret", "next", "secret-home"}}},
	"label":     {tokens.Limits{Match: map[string]string{"team": "own"}}, []tenant{{"own", "lab", ""}, {"secret", "lab", ""}, {"secret2", "prod", "secret-ns"}}},
	"all three": {
		tokens.Limits{Target: "prod", Namespaces: []string{"ours", "spare"}, Match: map[string]string{"team": "own"}},
		[]tenant{{"own", "prod", "ours"}, {"secret", "prod", "ours"}},
	},
}

// choosers returns the ways in which a request can go for the tenants' sandboxes.
func choosers(tenants []tenant) []fields {
	all := []fields{{}, {"namespace": "*"}, {"selector": "team"}, {"names": []string{"secret-idle", "own-idle"}}}
	for _, t := range slices.Backward(tenants) {
		viaOwnTarget := tenants[0].target + "/" + t.nameOf("stray")
		for _, name := range []string{t.name + "-idle", t.name + "-idel", t.name + "-group", t.name + "-wide", t.address("held"), t.address("gone"), viaOwnTarget} {
			all = append(all, fields{"names": []string{name}}, fields{"name": name})
		}
		targets := []string{t.target}
		all = append(all, fields{"selector": "team=" + t.name}, fields{"targets": targets}, fields{"namespace": t.namespace, "selector": "team"},
			fields{"targets": targets, "match": fields{"image": "agent:1", "namespace": "*"}},
			fields{"targets": targets, "match": fields{"labels": fields{"claimant": t.name}, "namespace": t.namespace}})
	}
	return all
}

// request is one call of a method.
type request struct {
	method string
	fields fields
}

func everyRequest(t *testing.T, tenants []tenant) (all []request) {
	add := func(method string, takes func(field string) bool) {
		cases, decided := confinementCases[method]
		if !decided {
			t.Fatalf("add %s to confinementCases", method)
		}
		for _, extra := range cases {
			for _, chooser := range choosers(tenants) {
				if !slices.ContainsFunc(slices.Collect(maps.Keys(chooser)), func(field string) bool { return !takes(field) }) {
					maps.Copy(chooser, extra)
					all = append(all, request{method, chooser})
				}
			}
		}
	}
	methods := pb.File_sandhold_v1_service_proto.Services().ByName("SandboxService").Methods()
	for i := range methods.Len() {
		method := methods.Get(i)
		if method.Name() == "Lease" {
			add(wake, func(field string) bool { return field == "name" })
		}
		add(string(method.Name()), func(field string) bool { return method.Input().Fields().ByName(protoreflect.Name(field)) != nil })
	}
	return all
}

var pageToken = regexp.MustCompile(`"nextPageToken":\s*"([A-Z0-9]+)(\.[^"]+)"`)

// answer returns all that a caller gets for a request, in every page, but for the listing's random ID.
func (w *world) answer(secret string, r request) string {
	if r.method == "WatchSandboxes" {
		names, _ := r.fields["names"].([]string)
		s := w.follow(w.Context(), w.as(api.Options{Token: secret}), names...)
		defer s.Close()
		if !s.Receive() || !s.Msg().Current {
			w.Fatalf("the stream gave %v, %v", s.Msg(), s.Err())
		}
		return "200 " + s.Msg().String()
	}
	if r.method == "Evidence" {
		return w.bundle(secret, r.fields)
	}
	body, err := json.Marshal(r.fields)
	rig.Must(w, err)
	verb, url := http.MethodPost, "/"+pb.SandboxServiceName+"/"+r.method
	if name, _ := r.fields["name"].(string); r.method == wake {
		verb, url, body = http.MethodGet, wakePrefix+name, nil
	}
	req, err := http.NewRequestWithContext(w.Context(), verb, "http://"+w.address+url, strings.NewReader(string(body)))
	rig.Must(w, err)
	req.Header = http.Header{"Authorization": {"Bearer " + secret}, "Content-Type": {"application/json"}, "Accept-Encoding": {"identity"}}
	response, err := http.DefaultClient.Do(req)
	rig.Must(w, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	rig.Must(w, err)
	response.Header.Del("Date")
	answer := fmt.Sprintf("%d %v\n%s\n", response.StatusCode, response.Header, body)
	if token := pageToken.FindStringSubmatch(answer); token != nil {
		next := maps.Clone(r.fields)
		next["pageToken"] = token[1] + token[2]
		return strings.Replace(answer, token[1], "ID", 1) + w.answer(secret, request{r.method, next})
	}
	return answer
}

// bundle returns the whole of a bundle and its report, or the error.
func (w *world) bundle(secret string, asked fields) string {
	client, err := api.New(w.address, api.Options{Token: secret})
	rig.Must(w, err)
	name, _ := asked["name"].(string)
	namespace, _ := asked["namespace"].(string)
	var archive bytes.Buffer
	report, err := client.Evidence(w.Context(), &pb.EvidenceRequest{Name: name, Namespace: namespace}, &archive)
	if err != nil {
		return fmt.Sprint(err, api.ReportOf(err))
	}
	unzipped, err := gzip.NewReader(&archive)
	rig.Must(w, err)
	files, err := io.ReadAll(unzipped)
	rig.Must(w, err)
	return fmt.Sprintf("200 %v %s", report, files)
}

// Two servers get the same requests. Only one of them has the sandboxes that are outside the token's bounds.
func TestToAConfinedTokenOtherSandboxesDoNotExist(t *testing.T) {
	troubles := map[string]func(w *world, culprit string){
		"all is well":       func(*world, string) {},
		"engines down":      func(w *world, _ string) { w.down.Store(true) },
		"files have errors": func(w *world, culprit string) { w.desired.Err = errors.New(culprit + " is wrong") },
	}
	for name, c := range confinements {
		for trouble, cause := range troubles {
			if trouble != "all is well" && name != "namespace" && name != "label" {
				continue // These two take every path that the others do.
			}
			t.Run(name+", "+trouble, func(t *testing.T) {
				t.Parallel()
				now := time.Now()
				alone, crowded := newWorld(t, now, c.limits, c.tenants[0]), newWorld(t, now, c.limits, c.tenants...)
				cause(alone, "own-idle")
				cause(crowded, "secret-idle")
				alone.start()
				crowded.start()

				requests, served := everyRequest(t, c.tenants), map[string]bool{}
				for _, r := range requests {
					want, got := alone.answer(alone.confined, r), crowded.answer(crowded.confined, r)
					if diff := cmp.Diff(want, got); diff != "" {
						t.Fatalf("%v shows that there are other sandboxes:\n%s", r, diff)
					}
					served[r.method] = served[r.method] || strings.HasPrefix(got, "200") && (r.method == wake || strings.Contains(got, "own-"))
				}
				for _, call := range crowded.written {
					if !strings.Contains(call.Name, "own-") {
						t.Errorf("a sandbox outside the bounds was changed: %v", call)
					}
				}
				if trouble != "all is well" {
					return
				}
				// The comparison means something only if the token works, and if others can tell the worlds apart.
				for method := range confinementCases {
					differs := func(r request) bool {
						return r.method == method && alone.answer(alone.secret, r) != crowded.answer(crowded.secret, r)
					}
					if !served[method] || method != "Delete" && !slices.ContainsFunc(requests, differs) {
						t.Errorf("the cases of %s show nothing: it served the token: %t", method, served[method])
					}
				}
			})
		}
	}
}

func TestEveryNameThatIsNotWithinBoundsGetsOneAnswer(t *testing.T) {
	t.Parallel()
	c := confinements["namespace"]
	w := newWorld(t, time.Now(), c.limits, c.tenants...)
	client := w.start().as(api.Options{Token: w.confined})
	for _, name := range []string{
		"secret-idle", "secret-idel", "secret-group", "secret-wide", "own-idel", "prod/own-idel", "prod/secret-ns/secret-held", "prod/secret-ns/none",
		"lab/secret2-held", "docker/none", "nowhere/none",
	} {
		for _, err := range []error{
			errorFrom(client.GetSandbox(t.Context(), &pb.GetSandboxRequest{Name: name})),
			errorFrom(client.Hold(t.Context(), holding("H", name))),
			errorFrom(client.Delete(t.Context(), &pb.DeleteRequest{Name: name})),
		} {
			if want := "not_found: " + name + " does not exist"; fmt.Sprint(err) != want {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
	wantMention(t, errorFrom(client.GetSandbox(t.Context(), &pb.GetSandboxRequest{Name: "own-group"})), "is a group")
	wantMention(t, errorFrom(client.Delete(t.Context(), &pb.DeleteRequest{Name: "own-group"})), "is a group")
}

func TestWhileABackEndIsDownOnlyANamespaceShowsWhatIsWithinBounds(t *testing.T) {
	t.Parallel()
	for name, recorded := range map[string]bool{"namespace": true, "label": false} {
		c := confinements[name]
		w := newWorld(t, time.Now(), c.limits, c.tenants...)
		client := w.start().as(api.Options{Token: w.confined})
		w.down.Store(true)
		for _, name := range []string{"own-idle", c.tenants[0].address("stray")} {
			if _, err := client.Hold(t.Context(), holding("H", name)); recorded {
				rig.Must(t, err)
			} else {
				wantError(t, err, connect.CodeUnavailable, "UNREACHABLE")
			}
		}
		if held := slices.ContainsFunc(w.history(), func(e *pb.Event) bool { return e.HoldId == "H" }); held != recorded {
			t.Errorf("by %s, the hold is recorded: %t", name, held)
		}
	}
}

func TestTheHistoryOfWhatIsGoneHasNoLabels(t *testing.T) {
	t.Parallel()
	for name, want := range map[string][]string{"target": {"own-held", "own-held", "own-gone"}, "label": {"own-held", "own-held"}} {
		c := confinements[name]
		w := newWorld(t, time.Now(), c.limits, c.tenants...)
		if name == "label" { // Its name does not give a newcomer the past of another.
			w.fake.Change("own-stray", func(sb *drivers.Sandbox) { sb.Name = "secret-gone" })
		}
		history, err := w.start().as(api.Options{Token: w.confined}).History(t.Context(), &pb.HistoryRequest{})
		rig.Must(t, err)
		var got []string
		for _, e := range history.Events {
			got = append(got, strings.TrimPrefix(e.Address, "lab/"))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("by %s:\n%s", name, diff)
		}
	}
}

func TestAPageTokenServesOnlyItsCaller(t *testing.T) {
	t.Parallel()
	c := confinements["target"]
	w := newWorld(t, time.Now(), c.limits, c.tenants...)
	first, err := w.start().client.ListSandboxes(t.Context(), &pb.ListSandboxesRequest{PageSize: 1})
	rig.Must(t, err)
	next := &pb.ListSandboxesRequest{PageToken: first.NextPageToken}
	rig.Must(t, w.tokens.Revoke("admin"))
	namesake, err := w.tokens.Create(tokens.Token{Name: "admin", Scopes: tokens.Scopes(), Limits: c.limits})
	rig.Must(t, err)
	for _, secret := range []string{w.confined, namesake} {
		wantError(t, errorFrom(w.as(api.Options{Token: secret}).ListSandboxes(t.Context(), next)), connect.CodeAborted, "PAGE_EXPIRED")
	}
}

func TestAConfinedStreamFollowsLabels(t *testing.T) {
	t.Parallel()
	c := confinements["label"]
	w := newWorld(t, time.Now(), c.limits, c.tenants...)
	w.config.Sandboxes = w.monitor.Sandboxes
	w.start().watch()
	s := w.follow(t.Context(), w.as(api.Options{Token: w.confined}), "own-idle", "secret-idle")
	w.await(s, func(s *pb.Sandbox) bool { return s.Name == "own-idle" })
	w.fake.Change("own-idle", func(sb *drivers.Sandbox) { sb.Labels, sb.Phase = nil, schema.Suspended })
	if !s.Receive() || len(s.Msg().Sandboxes) > 0 || !slices.Equal(s.Msg().Removed, []string{"own-idle"}) {
		t.Errorf("got %v, %v", s.Msg(), s.Err())
	}
}
