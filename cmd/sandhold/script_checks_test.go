package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

// exitsCmd runs a program that must end with the given code, or -1 for a signal.
func exitsCmd(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM [ARG...]")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func jsonAt(ts *testscript.TestScript, path string) string {
	document := ts.ReadFile("stdout")
	if !gjson.Valid(document) {
		ts.Fatalf("stdout is not one JSON document")
	}
	value := gjson.Get(document, path)
	if !value.Exists() {
		ts.Fatalf("stdout has no %s", path)
	}
	return value.String()
}

// jsonCmd checks pairs of a gjson path and a value against stdout.
func jsonCmd(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) == 0 || len(args)%2 != 0 {
		ts.Fatalf("usage: [!] json PATH VALUE...")
	}
	for ; len(args) > 0; args = args[2:] {
		if got := jsonAt(ts, args[0]); (got == args[1]) == negated {
			ts.Fatalf("%s is %s", args[0], got)
		}
	}
}

// keepsCmd checks that stdout has, at a gjson path, all that a file has there. Objects may have gained fields.
func keepsCmd(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: keeps FILE PATH")
	}
	earlier := gjson.Get(ts.ReadFile(args[0]), args[1])
	if len(earlier.Array()) == 0 {
		ts.Fatalf("%s has nothing at %s", args[0], args[1])
	}
	ts.Check(findLoss(args[1], earlier, gjson.Parse(jsonAt(ts, args[1]))))
}

func findLoss(path string, earlier, now gjson.Result) (err error) {
	switch {
	case earlier.IsObject():
		for key, value := range earlier.Map() {
			err = errors.Join(err, findLoss(path+"."+key, value, now.Map()[key]))
		}
	case earlier.IsArray() && len(earlier.Array()) == len(now.Array()):
		for i, item := range earlier.Array() {
			err = errors.Join(err, findLoss(fmt.Sprint(path, ".", i), item, now.Array()[i]))
		}
	case earlier.Raw != now.Raw:
		err = fmt.Errorf("%s was %s, and is now %s", path, earlier.Raw, now.Raw)
	}
	return err
}

// captureCmd sets a variable to a value in stdout's JSON, or to a pattern's group in a file.
func captureCmd(ts *testscript.TestScript, negated bool, args []string) {
	switch {
	case negated || len(args) < 2 || len(args) > 3:
		ts.Fatalf("usage: capture VARIABLE PATH, or capture VARIABLE FILE PATTERN")
	case len(args) == 2:
		ts.Setenv(args[0], jsonAt(ts, args[1]))
	default:
		match := regexp.MustCompile("(?m)" + args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
		if match == nil {
			ts.Fatalf("%s has no %s", args[1], args[2])
		}
		ts.Setenv(args[0], match[1])
	}
}

// persist retries for longer than anything should take. It measures nothing.
func persist(ts *testscript.TestScript, try func() error) {
	err := try()
	for deadline := time.Now().Add(2 * time.Minute); err != nil && time.Now().Before(deadline); err = try() {
		time.Sleep(100 * time.Millisecond)
	}
	ts.Check(err)
}

// awaitCmd waits until a file matches a pattern.
func awaitCmd(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: await FILE PATTERN")
	}
	pattern := regexp.MustCompile("(?m)" + args[1])
	persist(ts, func() error {
		content, err := os.ReadFile(ts.MkAbs(args[0]))
		if err == nil && !pattern.Match(content) {
			err = fmt.Errorf("%s never matched:\n%s", args[0], content)
		}
		return err
	})
}

// eventuallyCmd runs a program until it succeeds and its output matches a pattern.
func eventuallyCmd(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: eventually PATTERN PROGRAM [ARG...]")
	}
	pattern := regexp.MustCompile("(?m)" + args[0])
	persist(ts, func() error {
		err := ts.Exec(args[1], args[2:]...)
		if err == nil && !pattern.MatchString(ts.ReadFile("stdout")) {
			err = errors.New("its output never matched")
		}
		return err
	})
}

// fetchCmd gets a URL until it answers 200 with a body that matches a pattern.
func fetchCmd(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: fetch URL PATTERN")
	}
	pattern := regexp.MustCompile("(?m)" + args[1])
	persist(ts, func() error {
		response, err := http.Get(args[0])
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && (response.StatusCode != http.StatusOK || !pattern.Match(body)) {
			err = fmt.Errorf("%s:\n%s", response.Status, body)
		}
		return err
	})
}
