package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandhold/sandhold/drivers"
	"github.com/sandhold/sandhold/drivers/drivertest"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

const servedFleet = `sandboxes:
  a: {target: docker, mode: Running, labels: {team: ml}, shutdownTime: 2027-06-01T12:00:00+02:00}
  b: {target: docker, labels: {team: ml}}
  c: {target: docker, schedule: {timeZone: Europe/Berlin, running: ["Mon-Fri 08:00-19:00"]}}
  stuck: {target: docker}
  filed: {target: docker, holds: {F: {reason: in the files}}}
  group: {target: docker, match: {labels: {name: member}}}
`

// servedSession has each command's exit code before it. A line that starts with > rewrites the files.
const servedSession = `0 status
0 status a group docker/loose
1 status a typo
1 status typo
0 status -l team=ml
0 hold a --reason first --hold-id A --dry-run
0 hold a --reason first --hold-id A --grace 0
4 resume a
4 resume a b
1 hold b typo --reason partly --hold-id B
3 hold stuck --reason fails --hold-id S
3 hold stuck typo --reason fails --hold-id S
3 status --held --check
0 hold group --reason memory --hold-id G --freeze
0 hold --target docker --image agent:1 --match name=loose --reason matched --hold-id M
0 hold --target docker --image agent:1 --except-labels name=a --reason most --hold-id E --dry-run
1 hold --target docker --claim-labels team=ml --reason nowhere
0 status -A --target docker
1 status -n team --target docker
1 hold --image agent:1 --reason nowhere
1 hold a --reason=
4 release a --hold-id typo
4 release filed --hold-id F
0 release a --hold-id A
0 release a --hold-id A
4 hold a --reason again --hold-id A
0 release --hold-id M --all --target docker
4 release -l team=ml --hold-id B
0 resume -l team=ml
4 suspend a
0 suspend b
1 suspend
1 delete b
0 delete b --auto-approve
1 delete group --auto-approve
0 history
0 history a
0 history --hold-id B --since 2027-01-01 --until 2027-02-01
0 history --since 2027-02-01
0 history -l team=ml --target docker
1 history typo
> sandboxes: {a: {target: docker, mode: Rnning}}
1 status
1 resume a
0 hold a --reason broken --hold-id Z
0 history a`

func TestAServerGivesTheSameOutputAndExitCodes(t *testing.T) {
	progress := regexp.MustCompile(`(?m)^still \w+ing .*\n`)
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			t.Chdir(t.TempDir())
			rig.Must(t, os.WriteFile("sandboxes.yaml", []byte(servedFleet), 0o600))
			twin := func() *machine {
				m := newMachine(t, "a", "b", "c", "stuck", "filed", "member", "loose")
				m.docker.Intercept = func(_ context.Context, call drivertest.Call, next func() error) error {
					if call.Method == "Suspend" && call.Name == "stuck" {
						return drivers.NoEffect(errors.New("the engine refused"))
					}
					return next()
				}
				return m
			}
			local, host := twin(), twin()
			local.serve("--listen unix://" + local.dir + "/api.sock") // Both states then remember the watcher's target.
			token := "SANDHOLD_TOKEN=" + host.expect(exitDone, "token create ana --scope read,operate,hold,release,delete", "")
			remote := host.elsewhere(token, "SANDHOLD_SERVER="+host.serve("--listen 127.0.0.1:0 --parallelism 1"))

			for step := range strings.SplitSeq(servedSession, "\n") {
				code, line, _ := strings.Cut(step, " ")
				if code == ">" {
					rig.Must(t, os.WriteFile("sandboxes.yaml", []byte(line), 0o600))
					continue
				}
				// With one job at a time, both states number their events alike.
				want, got := local.run(line+" --parallelism 1 -o "+format), remote.run(line+" -o "+format)
				want.Stderr = progress.ReplaceAllString(want.Stderr, "")
				if diff := cmp.Diff(want, got); diff != "" || fmt.Sprint(got.Code) != code {
					t.Errorf("%s: exit %d, %s\n%s", step, got.Code, got.Stderr, diff)
				}
			}
		})
	}
}

func TestLongListsComeWholeThroughAServer(t *testing.T) {
	m := newMachine(t)
	fleet := "sandboxes:\n"
	for i := range 2500 {
		name := fmt.Sprint("s", i)
		sb := drivers.Sandbox{Ref: m.docker.Add(drivers.Sandbox{Ref: drivers.Ref{Name: name}, Phase: schema.Suspended})}
		rig.Must(t, m.docker.Mark(t.Context(), sb, []schema.Record{{Name: name, NativeID: sb.NativeID, Hold: schema.Hold{ID: "A"}}}))
		fleet += "  " + name + ": {target: docker}\n"
	}
	t.Chdir(m.dir)
	rig.Must(t, os.WriteFile("sandboxes.yaml", []byte(fleet), 0o600))
	remote := m.elsewhere("SANDHOLD_SERVER=unix://" + m.serve("--listen unix://"+m.dir+"/api.sock"))
	for _, line := range []string{"status -o json", "history -o json"} {
		if want, got := m.run(line), remote.run(line); want != got || strings.Count(got.Stdout, `"address"`) != 2500 {
			t.Errorf("%s: %d bytes here, and %d through the server: %s", line, len(want.Stdout), len(got.Stdout), got.Stderr)
		}
	}
}

func TestThePrintedCommandsWorkThroughTheServer(t *testing.T) {
	m := newMachine(t, "a")
	line, client := "hold docker/a --reason r --server unix://"+m.serve("--listen unix://"+m.dir+"/api.sock"), m.elsewhere()
	for _, verb := range []string{"release", "resume"} {
		line = regexp.MustCompile(`sandhold (` + verb + ` .*)`).FindStringSubmatch(client.expect(exitDone, line, "sandhold "+verb))[1]
	}
	client.expect(exitDone, line, "docker/a is Running")
	m.expect(exitDone, "history docker/a", "ana")
}

func TestWhatAServerCannotDoIsNotDoneHereInstead(t *testing.T) {
	m := newMachine(t, "a")
	server := " --server unix://" + m.dir + "/absent.sock"
	for _, line := range []string{"plan", "apply --auto-approve", "watch", "import docker", "guard status docker", "token list", "validate"} {
		m.expect(exitError, line+server, "takes no --server")
	}
	hold := "hold docker/a --reason r"
	for _, flag := range []string{"-f x", "-t a=b", "--state x", "--audit-log x", "--parallelism 1", "--stop-timeout 1s"} {
		m.expect(exitError, hold+server+" "+flag, "the server has its own")
	}
	m.expect(exitError, hold+" --server=", "--server is empty")
	m.expect(exitError, hold+" --server-ca x", "needs --server")
	m.expect(exitError, hold+server+" --server-ca "+os.DevNull, "has no certificate")
	m.expect(exitError, hold+server, "is sandhold watch --listen running there?")
	m.expect(exitError, hold+server+" -o json", `"code": "UNREACHABLE"`)
	m.expect(exitError, "history --prune-before 1h"+server, "on the server's machine")
	m.elsewhere("SANDHOLD_TOKEN=x").expect(exitError, hold+server+" --actor bo", "the token's name as the actor")
	if phase := m.docker.Get("a").Phase; phase != schema.Running {
		t.Errorf("it is %s", phase)
	}
}

func TestAnInterruptedCommandSaysThatTheServerGoesOn(t *testing.T) {
	m := newMachine(t, "a")
	ctx, interrupt := context.WithCancelCause(t.Context())
	m.docker.Intercept = func(running context.Context, call drivertest.Call, next func() error) error {
		if call.Method == "Suspend" {
			interrupt(errors.New("interrupted"))
			<-running.Done()
		}
		return next()
	}
	var stderr strings.Builder
	code := m.elsewhere().execute(ctx, &stderr, &stderr, "hold docker/a --reason r --server unix://"+m.serve("--listen unix://"+m.dir+"/api.sock"))
	if code != exitError || !strings.Contains(stderr.String(), "interrupted; if the request arrived, the server still carries it out") {
		t.Errorf("exit %d: %s", code, &stderr)
	}
}

// The first release's server has no namespace beside the match, and refuses JSON that has one.
func TestAHoldInOneNamespaceIsSentAsEveryServerKnowsIt(t *testing.T) {
	bodies := make(chan string, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- strings.ReplaceAll(string(body), " ", "")
		w.WriteHeader(http.StatusForbidden)
	}))
	server.Config.Protocols = &http.Protocols{}
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	newMachine(t).run("hold --target prod --image agent --namespace team --reason r --server " + server.URL)
	if body := <-bodies; strings.Count(body, "team") != 1 || !strings.Contains(body, `"image":"agent","namespace":"team"`) {
		t.Errorf("the request is %s", body)
	}
}
