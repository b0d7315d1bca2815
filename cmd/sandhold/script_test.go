package main

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
	"github.com/sandhold/sandhold/schema"
)

var update = flag.Bool("update", false, "rewrite the expected output in the scripts")

// TestScripts runs the scripts that need no engine. testdata/scripts/README.md has the
// folders and the commands.
func TestScripts(t *testing.T) {
	if !rig.Chosen(schema.Process) {
		t.Skip("ENGINE leaves out process")
	}
	runScripts(t, "cli", processrig.Kinds()...)
	runScripts(t, "every", processrig.Kinds()...)
}

// runScripts runs a folder of scripts, each with engines of its own.
func runScripts(t *testing.T, folder string, kinds ...rig.Kind) {
	t.Helper()
	root, err := filepath.Abs("../..")
	rig.Must(t, err)
	t.Run(folder, func(t *testing.T) {
		testscript.Run(t, testscript.Params{
			Dir:                filepath.Join(root, "testdata/scripts", folder),
			UpdateScripts:      *update,
			RequireUniqueNames: true,
			Setup: func(env *testscript.Env) error {
				s := newStage(env.T().(testing.TB), kinds)
				env.Values[stageKey{}] = s
				env.Vars = append(env.Vars, "ROOT="+root, "DRIVER="+string(s.usual), "HOME="+env.WorkDir, "USER=tester",
					"SANDHOLD_STATE="+filepath.Join(env.WorkDir, "state.db"), rig.QuickExit)
				env.Vars = append(env.Vars, s.env...)
				s.env = env.Vars
				return nil
			},
			Condition: func(name string) (bool, error) {
				return name == kinds[0].Name || name == string(kinds[0].Driver), nil
			},
			Cmds: map[string]func(*testscript.TestScript, bool, []string){
				"exits": exitsCmd, "json": jsonCmd, "keeps": keepsCmd, "capture": captureCmd,
				"await": awaitCmd, "eventually": eventuallyCmd, "fetch": fetchCmd, "wake": wakeCmd, "chat": chatCmd,
				"sandbox": sandboxCmd, "engine": engineCmd, "prompted": promptedCmd, "answer": answerCmd,
			},
		})
	})
}

// stage is one script's engines.
type stage struct {
	testing.TB
	engines map[schema.Driver]rig.Engine
	usual   schema.Driver
	// env is what the script begins with, and prompt the command that waits for an answer.
	env    []string
	prompt *terminal
}

type stageKey struct{}

// newStage boots the engines. Its environment leads to those, and to no others.
func newStage(t testing.TB, kinds []rig.Kind) *stage {
	t.Helper()
	s := &stage{TB: t, engines: map[schema.Driver]rig.Engine{}, usual: kinds[0].Driver, env: rig.Env(t)}
	for _, kind := range kinds {
		s.engines[kind.Driver] = kind.Boot(s)
		s.env = append(s.env, s.engines[kind.Driver].Env()...)
	}
	return s
}

// find takes NAME or, where a script has several engines, DRIVER/NAME.
func (s *stage) find(address string) (rig.Engine, string) {
	if driver, name, ok := strings.Cut(address, "/"); ok {
		return s.engines[schema.Driver(driver)], name
	}
	return s.engines[s.usual], address
}
