//go:build e2e

package podman_test

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/containerrig"
	"github.com/sandhold/sandhold/internal/testing/rig/hostrig"
	"github.com/sandhold/sandhold/schema"
)

// TestOnABootedHost runs the sandhold command on hosts with systemd, Podman 5.4 and crun.
func TestOnABootedHost(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(rig.Dir(t), "sandhold")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", binary, "../../cmd/sandhold").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for name, story := range map[string]func(root, alice account){
		"a rootless guard keeps the user's settings": func(_, alice account) { guardKeepsSettings(alice) },
		"each guard enforces its own user's holds":   guardsKeepApart,
		"a rootful Quadlet unit is held":             func(root, _ account) { holdQuadlet(root) },
		"a rootless Quadlet unit is held":            func(_, alice account) { holdQuadlet(alice) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := hostrig.Boot(t)
			h.Copy(t, binary, "/usr/local/bin/sandhold")
			h.Root.Run(t, "loginctl enable-linger alice")
			root := account{t, h, h.Root, "systemctl", "/etc/containers/systemd"}
			alice := account{t, h, h.Alice, "systemctl --user", ".config/containers/systemd"}
			for _, a := range []account{root, alice} {
				a.run(a.systemctl + " enable --now podman.socket")
				containerrig.LoadImage(t, a.user, schema.Podman)
			}
			story(root, alice)
		})
	}
}

// account is one user of a booted host, in one test.
type account struct {
	*testing.T
	host *hostrig.Host
	user hostrig.User
	// systemctl is the command for this user's units, and quadlets is the folder of their files.
	systemctl, quadlets string
}

func (a account) run(script string) string {
	a.Helper()
	return a.user.Run(a.T, script)
}

// prints fails the test unless the script prints just this.
func (a account) prints(want, script string) {
	a.Helper()
	if got := a.run(script); got != want {
		a.Fatalf("%s prints %q, want %q", script, got, want)
	}
}

// exits fails the test unless the script exits with this code, which is not 0. It returns the output.
func (a account) exits(code int, script string) string {
	a.Helper()
	_, err := a.user.Try(script)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != code {
		a.Fatalf("%s gives %v, want exit code %d", script, err, code)
	}
	return err.Error()
}

// refused fails the test unless the guard refuses the command.
func (a account) refused(command string) {
	a.Helper()
	_, err := a.user.Try(command)
	refusedUnderCrun(a.T, err)
}

// status checks the JSON status of a container against pairs of a gjson path and a value.
func (a account) status(name string, pairs ...string) {
	a.Helper()
	report := a.run("sandhold status -o json podman/" + name)
	for i := 0; i < len(pairs); i += 2 {
		if got := gjson.Get(report, "sandboxes.0."+pairs[i]).String(); got != pairs[i+1] {
			a.Fatalf("%s is %q, want %q, in %s", pairs[i], got, pairs[i+1], report)
		}
	}
}

// await waits until the script succeeds.
func (a account) await(script string) {
	a.Helper()
	rig.Eventually(a.T, func() error {
		_, err := a.user.Try(script)
		return err
	})
}

func guardKeepsSettings(alice account) {
	// Her own hook records each start. Her drop-in file replaces the list of folders, and must go on doing so.
	hook := `{"version": "1.0.0", "stages": ["createRuntime"], "when": {"always": true},
		"hook": {"path": "/usr/bin/touch", "args": ["touch", "/home/alice/%s.ran"]}}`
	for folder, conf := range map[string]string{"replaced": "containers.conf", "own": "containers.conf.d/z-own.conf"} {
		alice.user.Write(alice.T, folder+"/"+folder+".json", fmt.Sprintf(hook, folder))
		alice.user.Write(alice.T, ".config/containers/"+conf,
			fmt.Sprintf("[containers]\nenv = [\"WORD=mine\"]\n[engine]\nhooks_dir = [\"/home/alice/%s\"]\n", folder))
	}
	const settings = "cd .config/containers; find . | sort; find . -type f | sort | xargs cat"
	before := alice.run(settings)
	// A client that stays connected keeps the service running, with the settings that it started with.
	alice.run("systemctl --user stop podman.service; systemd-run --user podman --remote events")
	alice.await("systemctl --user is-active podman.service")

	alice.exits(1, "sandhold guard status podman")
	printed := gjson.Get(alice.run("sandhold guard print podman -o json"), "result.files").Array()
	alice.run("sandhold guard install podman --auto-approve; sandhold guard status podman")
	if len(printed) != 2 {
		alice.Errorf("print gives %v, want the hook and the drop-in file", printed)
	}
	for _, file := range printed {
		alice.prints(strings.TrimSpace(file.Get("content").String()), "cat "+file.Get("path").String())
	}
	if again := alice.run("sandhold guard install podman -o json"); gjson.Get(again, "result.steps").Raw != "[]" {
		alice.Errorf("a second install gives %s", again)
	}
	alice.prints("mine\nown.ran", "rm -f *.ran; podman run --rm "+image+" sh -c 'echo $WORD'; ls *.ran")

	alice.run("podman run --detach --name box " + image + "; sandhold hold podman/box --reason leaking --hold-id H1")
	alice.host.Reboot(alice.T)
	alice.refused("podman start box")
	alice.refused("podman --remote start box")
	alice.status("box", "enforcement", "prevented")

	alice.run("sandhold guard uninstall podman --auto-approve; podman start box")
	alice.exits(1, "sandhold guard status podman")
	alice.prints(before, settings)
}

func guardsKeepApart(root, alice account) {
	const run = "podman run --detach --replace --name "
	root.run("sandhold guard install podman --auto-approve")
	root.run(run + "roots " + image + "; sandhold hold podman/roots --reason leaking")
	alice.run(run + "roots " + image)
	alice.exits(1, "sandhold guard status podman")

	alice.run("sandhold guard install podman --auto-approve")
	alice.run(run + "hers " + image + "; sandhold hold podman/hers --reason leaking")
	alice.refused(run + "hers " + image)
	alice.refused(run + "hers --userns=keep-id " + image)
	alice.run("podman restart roots")
	// Without --privileged, Podman would unmount /sys/kernel first, which fails on this host.
	root.run(run + "hers --privileged " + userNamespaceAndDevice + " " + image)
	root.refused(run + "roots --privileged " + userNamespaceAndDevice + " " + image)
}

// Without default dependencies, the unit does not wait for a network.
const quadlet = `[Container]
Image=` + image + `
Volume=kept:/kept
[Service]
Restart=always
[Quadlet]
DefaultDependencies=false
[Install]
WantedBy=default.target
`

func holdQuadlet(a account) {
	const name, state = "systemd-agent", "podman ps --all --format '{{.State}}'"
	unit := func(verb string) string { return a.systemctl + " " + verb + " agent" }
	a.user.Write(a.T, a.quadlets+"/agent.container", quadlet)
	a.user.Write(a.T, "sandboxes.yaml", "sandboxes: {}")
	a.run(a.systemctl + " daemon-reload; " + unit("start"))
	a.run("podman exec systemd-agent sh -c 'echo evidence | tee /word /kept/word'")

	// A suspend is refused. A hold freezes the container, and says how the container can still be lost.
	a.exits(4, "sandhold suspend podman/systemd-agent")
	if said := a.exits(3, "sandhold hold podman/systemd-agent --reason leaking --hold-id H1 -o json"); !strings.Contains(said, "agent.service deletes it") {
		a.Errorf("the hold does not warn of the unit: %s", said)
	}
	a.prints("paused\nactive", state+"; "+unit("is-active"))
	a.status(name, "stopConfirmed", "false", "enforcement", "detected")
	_, advice, _ := strings.Cut(gjson.Get(a.run("sandhold status podman/systemd-agent -o json"), `problems.#(message%"*to keep a copy*").message`).String(), "run: ")
	a.prints("evidence", advice+"\ntar -xOf systemd-agent.tar word")

	// After a release, a resume thaws the same container.
	a.run("sandhold release podman/systemd-agent --hold-id H1")
	a.prints("paused", state)
	a.run("sandhold resume podman/systemd-agent")
	a.prints("evidence", "podman exec systemd-agent cat /word")

	// Without a guard, a restart replaces the container. The hold follows the name.
	a.exits(3, "sandhold hold podman/systemd-agent --reason leaking --hold-id H2")
	held := a.run("podman ps --all --quiet --no-trunc")
	a.run(unit("restart"))
	a.status(name, "phase", "Running", "held", "true", "gone.0.nativeId", held)
	a.exits(3, "sandhold apply --auto-approve")
	a.prints("paused", state)

	// With a guard, a restart still deletes the container. No new one starts, even after a reboot.
	a.run("sandhold guard install podman --auto-approve")
	a.exits(1, unit("restart"))
	a.host.Reboot(a.T)
	a.await(`journalctl --boot --identifier sandhold | grep 'systemd-agent is held by H2 "leaking"'`)
	a.run(unit("stop"))
	a.prints("", "podman ps --quiet")
	a.status(name, "phase", "Missing", "held", "true", "enforcement", "prevented", "gone.#", "2")

	// After a release, only systemd can bring the container back. Its named volume has lasted.
	a.run("sandhold release podman/systemd-agent --hold-id H2")
	a.run(a.systemctl + " reset-failed; " + unit("start") + "; sandhold resume podman/systemd-agent")
	a.status(name, "phase", "Running", "holds.#.state", `["Closed","Closed"]`)
	a.prints("evidence", "podman exec systemd-agent sh -c 'test ! -e /word && cat /kept/word'")
}
