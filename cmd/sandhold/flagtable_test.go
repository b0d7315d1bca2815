package main

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/schema"
)

// allCommands includes those that cobra adds, each with its inherited flags.
func allCommands() map[string]*cobra.Command {
	root := new(app).root()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	all := map[string]*cobra.Command{}
	for queue := []*cobra.Command{root}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		queue[0].InitDefaultHelpFlag()
		all[commandName(queue[0])] = queue[0]
	}
	return all
}

func TestEveryCommandAndFlagIsClassified(t *testing.T) {
	commands := allCommands()
	for name := range flagUses {
		if commands[name] == nil {
			t.Errorf("flagUses has %q, which is not a command", name)
		}
	}
	for name, cmd := range commands {
		use, ok := flagUses[name]
		if !ok {
			t.Errorf("add the command %q to flagUses, with the limits that it honours", name)
			continue
		}
		listed := slices.Concat(use.limits, use.settings)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			shared := cmd.Root().PersistentFlags().Lookup(flag.Name) == flag || flag.Name == "help"
			switch {
			case shared && slices.Contains(sharedLimits, flag.Name) == slices.Contains(sharedSettings, flag.Name):
				t.Errorf("add --%s to either sharedLimits or sharedSettings", flag.Name)
			case !shared && slices.Contains(use.limits, flag.Name) == slices.Contains(use.settings, flag.Name):
				t.Errorf("add --%s to either the limits or the settings of %q in flagUses", flag.Name, name)
			}
		})
		for _, rules := range []map[string]names{use.needs, use.excludes} {
			for flag, others := range rules {
				listed = slices.Concat(listed, names{flag}, others)
			}
		}
		for _, flag := range listed {
			// A rule that several commands share may exclude a flag that one of them lacks.
			if flag != operands && flag != program && cmd.Flags().Lookup(flag) == nil && !slices.Contains(byNameOnly[operands], flag) {
				t.Errorf("flagUses gives %q the flag --%s, which it does not have", name, flag)
			}
		}
	}
}

// limitedFleet starts a machine in a folder whose files declare a and b. Only a is in team ml.
func limitedFleet(t *testing.T) *machine {
	m := newMachine(t, "a", "b")
	t.Chdir(m.dir)
	rig.Must(t, os.WriteFile("sandboxes.yaml", []byte(`sandboxes:
  a: {target: docker, labels: {team: ml}}
  b: {target: docker}
`), 0o600))
	return m
}

func (m *machine) expectUntouched() {
	m.Helper()
	for _, name := range []string{"a", "b"} {
		if phase := m.docker.Get(name).Phase; phase != schema.Running {
			m.Errorf("%s is %s", name, phase)
		}
	}
	m.expect(exitDone, "status --held", "No sandboxes are held")
	m.expect(exitDone, "token list", "No tokens")
}

func TestASharedLimitIsRefusedWhereItIsNotHonoured(t *testing.T) {
	m := limitedFleet(t)
	values := map[string]string{"selector": "team=ml", "drivers": "docker", "server": "unix:///nowhere"}
	commands := allCommands()
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		cmd, use := commands[name], flagUses[name]
		line := name
		for cmd.ValidateArgs(strings.Fields(line[len(name):])) != nil {
			line += " docker"
		}
		for _, limit := range sharedLimits {
			if !slices.Contains(slices.Concat(use.limits, use.settings), limit) && cmd.Runnable() && !cmd.DisableFlagParsing {
				m.expect(exitError, line+" --"+limit+"="+values[limit], "--"+limit)
			}
		}
	}
	m.expectUntouched()
}

func TestALimitThatWouldBeDroppedIsRefused(t *testing.T) {
	m := limitedFleet(t)
	remote := m.elsewhere("SANDHOLD_SERVER=unix://" + m.serve("--listen unix://"+m.dir+"/api.sock"))
	const hold, matching = "hold --reason r ", "hold --reason r --target docker --image agent:1 "
	for line, words := range map[string]string{
		"token create ci --scope delete -l team=ml":             "cannot be narrowed by --selector",
		"token create ci --scope delete --drivers podman":       "cannot be narrowed by --drivers",
		"delete b --auto-approve -l team=ml":                    "cannot be narrowed by --selector",
		"import docker -l team=ml":                              "cannot be narrowed by --selector",
		matching + "--namespace x --namespace y":                `--namespace takes one value, and was given "x" and "y"`,
		matching + "--image agent:2":                            "--image takes one value",
		matching + "--namespace=":                               "--namespace is empty",
		matching + "--match name=a --match name=b":              `--match takes one value for a key, and was given "name=a" and "name=b"`,
		matching + "--match name=a,name=b":                      "--match takes one value for a key",
		matching + "-l team=ml":                                 "--image does not go with --selector",
		hold + "--target docker --image= --match name=a":        "--image is empty",
		hold + "b --namespace x":                                "there is no target with namespaces",
		hold + "-l team=ml --namespace x":                       "none of the targets has namespaces",
		hold + "--target docker --namespace x":                  "no sandbox was named",
		hold + "--target docker --except-image agent:1":         "--except-image needs --image or --match",
		hold + "--pod-labels a=b":                               "--pod-labels needs --target",
		hold + "b --except-labels a=b":                          "--except-labels does not go with the argument",
		"status -A -n x":                                        "--namespace does not go with --all-namespaces",
		"resume b -A":                                           "--all-namespaces does not go with the argument",
		"lease b -l team=ml -- true":                            `--selector does not go with the argument "b"`,
		"lease b --for 1h --for 2h":                             "--for takes one value",
		"lease b --for 1h --until 2h":                           "--until does not go with --for",
		"lease b --end --for 1h":                                "--for does not go with --end",
		"lease b --until 1h -- true":                            `--until does not go with the command "true"`,
		"apply plan.json -n x":                                  "--namespace does not go with",
		hold + "--image agent:1":                                "--image needs --target",
		"status b -l team=ml":                                   "--selector does not go with",
		"status b --target podman":                              "--target does not go with",
		"history b -l team=ml":                                  "--selector does not go with",
		"history --hold-id=":                                    "--hold-id is empty",
		"history --since 1h --since 2h":                         "--since takes one value",
		"history --prune-before 1h --hold-id A":                 "--hold-id does not go with --prune-before",
		"history b --prune-before 1h":                           `the argument "b" does not go with --prune-before`,
		"release a --hold-id A --hold-id B":                     "--hold-id takes one value",
		"apply --auto-approve --holds-dir=":                     "--holds-dir is empty",
		"apply --auto-approve --max-changes 1 --max-changes 99": "--max-changes takes one value",
		"apply plan.json -l team=ml":                            "--selector does not go with",
		"watch --holds-only -l team=ml":                         "--selector does not go with --holds-only",
		"watch --listen unix:///nowhere --tokens=":              "--tokens is empty",
		"plan --drivers docker --drivers process":               "--drivers takes one value",
		"plan --drivers=":                                       "is not one of process, docker",
	} {
		m.expect(exitError, line, words)
		remote.expect(exitError, line, words)
	}
	remote.expect(exitError, "status --drivers docker", "the server has its own --drivers")
	m.expectUntouched()
}

func TestHarmlessFlagsKeepWorking(t *testing.T) {
	m := limitedFleet(t)
	for _, line := range []string{
		"validate --state x.db --actor bo --parallelism 2 --audit-log x.log --call-timeout 1s --no-color -l team=ml",
		"version -f x -l team=ml --drivers docker --state x.db",
		"token list -f x --parallelism 2",
		"status --state x.db --state y.db -o json -o text",
		"status -l team=ml -l tier!=prod --target docker --target podman",
		"plan --max-changes 5 --max-changes 5",
		"hold a --reason r --hold-id= --freeze=false --grace 0 --dry-run",
		"hold --reason r --target docker --match name=a --match name=a --dry-run",
		"help hold -l team=ml",
		"completion bash --no-descriptions",
		"__complete hold a -l",
	} {
		m.expect(exitDone, line, "")
	}
}

func TestHistoryIsNarrowedByTarget(t *testing.T) {
	m := limitedFleet(t)
	m.expect(exitDone, "hold a --reason r --hold-id H1", "")
	m.expect(exitDone, "history --target docker", "H1")
	if out := m.expect(exitDone, "history --target podman", ""); strings.Contains(out, "H1") {
		t.Errorf("another target has docker's events:\n%s", out)
	}
}

// sharedLimits are the limits that every command inherits, and has to honour or refuse.
var sharedLimits = names{"selector", "drivers", "server"}
