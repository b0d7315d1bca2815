package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"os/exec"
	"strings"

	"connectrpc.com/connect"

	"github.com/sandhold/sandhold/api"
	pb "github.com/sandhold/sandhold/api/sandhold/v1"
)

// reply is what every way of calling the API can tell of a call on one sandbox.
type reply struct {
	// Refused is the code and the hold ID of a refusal.
	Refused             string
	Held, StopConfirmed bool
}

// caller makes a Hold, Release, Resume or ListSandboxes call on the service's sandbox.
// It checks the status that comes with the reply, in its own protocol.
type caller func(s *service, method, holdID string) (reply, error)

func callers() map[string]caller {
	return map[string]caller{"CLI": callByCLI, "Go": callByGo, "HTTP": callByHTTP}
}

func callByCLI(s *service, method, holdID string) (reply, error) {
	cmd := s.command(append(map[string][]string{
		"Hold":          {"hold", "--reason", "testing", "--hold-id", holdID},
		"Release":       {"release", "--hold-id", holdID},
		"Resume":        {"resume"},
		"ListSandboxes": {"status"},
	}[method], servedName, "-o", "json")...)
	stdout, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return reply{}, err
	}
	var doc struct {
		Sandboxes []reply
		Problems  []struct{ Severity, Code, HoldID string }
	}
	if err := json.Unmarshal(stdout, &doc); err != nil || len(doc.Sandboxes) != 1 {
		return reply{}, errors.New(string(stdout))
	}
	got, want := doc.Sandboxes[0], exitDone
	if method == "Hold" && !got.StopConfirmed {
		want = exitUnconfirmed
	}
	for _, p := range doc.Problems {
		if p.Severity == "refused" {
			got, want = reply{Refused: p.Code + " " + p.HoldID}, exitRefused
		}
	}
	if cmd.ProcessState.ExitCode() != want {
		return got, errors.New(cmd.ProcessState.String() + "\n" + string(stdout))
	}
	return got, nil
}

func callByGo(s *service, method, holdID string) (reply, error) {
	client, err := api.NewClient(s.address, api.Options{Token: s.token})
	if err != nil {
		return reply{}, err
	}
	var report interface{ GetSandboxes() []*pb.Sandbox }
	switch ctx, names := s.Context(), []string{servedName}; method {
	case "Hold":
		report, err = client.Hold(ctx, &pb.HoldRequest{Names: names, HoldId: holdID, Reason: "testing"})
	case "Release":
		report, err = client.Release(ctx, &pb.ReleaseRequest{Names: names, HoldId: holdID})
	case "Resume":
		report, err = client.Resume(ctx, &pb.ResumeRequest{Names: names})
	default:
		report, err = client.ListSandboxes(ctx, &pb.ListSandboxesRequest{Names: names})
	}
	if p := api.ProblemOf(err); connect.CodeOf(err) == connect.CodeFailedPrecondition {
		return reply{Refused: p.Code + " " + p.HoldId}, nil
	} else if err != nil {
		return reply{}, err
	}
	sandbox := report.GetSandboxes()[0]
	return reply{Held: sandbox.Held, StopConfirmed: sandbox.StopConfirmed}, nil
}

func requestJSON(method, holdID string) string {
	fields := map[string]string{"Hold": `, "reason": "testing", "holdId": "ID"`, "Release": `, "holdId": "ID"`}[method]
	return `{"names": ["` + servedName + `"]` + strings.Replace(fields, "ID", holdID, 1) + "}"
}

// callByHTTP uses nothing of sandhold's, connect's or protobuf's.
func callByHTTP(s *service, method, holdID string) (reply, error) {
	url := "http://" + s.address + "/sandhold.v1.SandboxService/" + method
	req, err := http.NewRequestWithContext(s.Context(), http.MethodPost, url, strings.NewReader(requestJSON(method, holdID)))
	if err != nil {
		return reply{}, err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + s.token}}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	var body bytes.Buffer
	var doc struct {
		Code      string
		Sandboxes []reply
	}
	_, err = body.ReadFrom(response.Body)
	switch err = errors.Join(err, json.Unmarshal(body.Bytes(), &doc)); {
	case response.StatusCode == http.StatusBadRequest && doc.Code == "failed_precondition":
		return reply{Refused: response.Header.Get("Sandhold-Code") + " " + response.Header.Get("Sandhold-Hold-Id")}, nil
	case err != nil || response.StatusCode != http.StatusOK:
		return reply{}, errors.Join(err, errors.New(body.String()))
	}
	return doc.Sandboxes[0], nil
}
