package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

// sandboxCmd works a sandbox from outside, through its engine's own client.
func sandboxCmd(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) < 2 || negated && args[0] != "running" && args[0] != "start" {
		ts.Fatalf("usage: [!] sandbox VERB NAME [WORD]")
	}
	s := ts.Value(stageKey{}).(*stage)
	engine, name := s.find(args[1])
	word := args[len(args)-1]
	switch args[0] {
	case "create":
		engine.Create(s, name)
		declare(ts, name, engine.Declaration(name))
	case "declare":
		declare(ts, word, engine.Declaration(name))
	case "recreate":
		engine.Remove(s, name)
		engine.Create(s, name)
	case "clues":
		for _, clue := range engine.Profile().Clues(s, name) {
			if clue.PID != 0 {
				ts.Setenv("PID", strconv.Itoa(clue.PID))
			} else if clue.ContainerID != "" {
				ts.Setenv("ID", clue.ContainerID)
				ts.Setenv("SHORT_ID", clue.ContainerID[:12])
			}
		}
	case "unmark":
		engine.DropMarker(s, name)
	case "write":
		engine.Write(s, name, word)
	case "has":
		if got := engine.Read(s, name); got != word {
			ts.Fatalf("%s has %q, want %q", name, got, word)
		}
	case "start":
		err := engine.Start(s, name)
		if fmt.Fprintln(ts.Stderr(), err); (err != nil) != negated {
			ts.Fatalf("starting %s gave %v", name, err)
		}
	case "sneak": // A watcher may kill it before the client has returned.
		ts.Logf("%v", engine.Start(s, name))
	case "running":
		if engine.Running(s, name) == negated {
			ts.Fatalf("%s running: %t", name, negated)
		}
	case "stops", "starts":
		rig.Eventually(s, func() error {
			if engine.Running(s, name) != (args[0] == "starts") {
				return fmt.Errorf("%s never %s", name, args[0])
			}
			return nil
		})
	default:
		ts.Fatalf("sandbox has no verb %q", args[0])
	}
}

// declare writes the fields that locate a sandbox. Scripts add the rest in other files.
func declare(ts *testscript.TestScript, key string, fields map[string]any) {
	ts.Check(os.MkdirAll(ts.MkAbs("sandboxes"), 0o700))
	ts.Check(writeDeclaration(ts.MkAbs(filepath.Join("sandboxes", key+".json")), key, fields))
}

func writeDeclaration(path, key string, fields map[string]any) error {
	file, err := json.Marshal(map[string]any{"sandboxes": map[string]any{key: fields}})
	if err != nil {
		return err
	}
	return os.WriteFile(path, file, 0o600)
}

// engineCmd takes an engine out of service, and back.
func engineCmd(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: engine down|hang|up [DRIVER/]")
	}
	s := ts.Value(stageKey{}).(*stage)
	engine, _ := s.find(args[len(args)-1])
	switch daemon := engine.(rig.Daemon); args[0] {
	case "down":
		daemon.Down(s)
	case "hang":
		daemon.Hang(s)
	case "up":
		daemon.Up(s)
	default:
		ts.Fatalf("engine has no verb %q", args[0])
	}
}
