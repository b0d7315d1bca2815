package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/internal/testing/rig/processrig"
	"github.com/sandhold/sandhold/schema"
)

func apiManual(t *testing.T) string {
	page, err := os.ReadFile("../../docs/api.md")
	rig.Must(t, err)
	return string(page)
}

// apiExample returns the first block of code under the heading.
func apiExample(t *testing.T, heading string) string {
	found := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```\\w+\n(.*?)```").FindStringSubmatch(apiManual(t))
	if found == nil {
		t.Fatalf("the manual has no example under %q", heading)
	}
	return found[1]
}

func TestTheManualsGoExample(t *testing.T) {
	t.Parallel()
	s := newService(t, processrig.Kinds()[0].Boot(t), schema.ModeRunning)
	s.start()
	program := filepath.Join(t.TempDir(), "main.go")
	rig.Must(t, os.WriteFile(program, []byte(apiExample(t, "Go")), 0o600))
	cmd := exec.Command("go", "run", program)
	cmd.Env = slices.Concat(os.Environ(), s.clientEnv())
	if output, err := cmd.CombinedOutput(); err != nil || string(output) != "stop confirmed: true\nheld by INC-4713\nlease lost to INC-4713\n" {
		t.Fatalf("%v\n%s", err, output)
	}
	s.wantRunning(false)
}

func TestTheManualHasEveryMethod(t *testing.T) {
	methods := pb.File_sandhold_v1_service_proto.Services().Get(0).Methods()
	for i := range methods.Len() {
		if name := string(methods.Get(i).Name()); !strings.Contains(apiManual(t), "| `"+name+"` |") {
			t.Errorf("the table of methods lacks %s", name)
		}
	}
}
