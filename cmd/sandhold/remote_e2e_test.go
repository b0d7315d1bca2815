//go:build e2e

package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/schema"
)

func callByGRPCurl(s *service, method, holdID string) (reply, error) {
	stdout, err := rig.Command(nil, "", rig.Tool(s, "grpcurl/bin/grpcurl"), "-plaintext", "-H", "Authorization: Bearer "+s.token,
		"-d", requestJSON(method, holdID), s.address, "sandhold.v1.SandboxService/"+method)
	if err != nil {
		refusal := regexp.MustCompile(`(?s)Code: FailedPrecondition.*?"code": "(\w+)".*?"holdId": "(\w+)"`).FindStringSubmatch(err.Error())
		if refusal == nil {
			return reply{}, err
		}
		return reply{Refused: refusal[1] + " " + refusal[2]}, nil
	}
	var doc struct{ Sandboxes []reply }
	if err := json.Unmarshal([]byte(stdout), &doc); err != nil || len(doc.Sandboxes) != 1 {
		return reply{}, errors.New(stdout)
	}
	return doc.Sandboxes[0], nil
}

func TestTheAPIOnDocker(t *testing.T) {
	if !rig.Chosen(schema.Docker) {
		t.Skip("ENGINE leaves Docker out")
	}
	docker := containerrig.Docker(t)
	playScenarios(t, func(testing.TB) rig.Engine { return docker }, map[string]caller{"grpcurl": callByGRPCurl})

	for heading, id := range map[string]string{"HTTP and JSON": "INC-4711", "gRPC": "INC-4712"} {
		t.Run("the manual on "+heading, func(t *testing.T) {
			s := newService(t, docker, schema.ModeRunning)
			s.start()
			path := "PATH=" + filepath.Dir(rig.Tool(t, "grpcurl/bin/grpcurl")) + ":" + os.Getenv("PATH")
			output, err := rig.Command(append(s.clientEnv(), path), apiExample(t, heading), "sh", "-e")
			rig.Must(t, err)
			for _, want := range []string{`"stopConfirmed":true`, `"id":"` + id + `","state":"HOLD_STATE_RELEASED"`, `"releasedBy":"oncall"`} {
				if !strings.Contains(strings.Join(strings.Fields(output), ""), want) {
					t.Errorf("the output lacks %s:\n%s", want, output)
				}
			}
			s.wantRunning(false)
		})
	}

	t.Run("the manual on waking", func(t *testing.T) {
		s := newService(t, docker, "")
		rig.Must(t, s.onHost("suspend", servedName).Run())
		s.start()
		output, err := rig.Command(s.clientEnv(), apiExample(t, "Waking from a proxy"), "sh", "-e")
		if rig.Must(t, err); strings.Count(output, "awake") != 2 {
			t.Errorf("the output is %q", output)
		}
		s.wantRunning(true)
	})
}
