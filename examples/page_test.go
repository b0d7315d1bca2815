//go:build e2e

package examples_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

var update = flag.Bool("update", false, "write what the commands print into the manual's pages, where it differs")

const columns = 80

// A pageStep is something that a page tells its reader to do. In a console block, it is a command after
// "$ " with its output below. A yaml block that begins with "# NAME.yaml" is a step that saves that file.
type pageStep struct {
	command, output string
	at              int // where the output begins in the page
}

var (
	fence    = regexp.MustCompile("(?ms)^```(console|yaml)\n(.*?)^```$")
	fileName = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	prompted = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?:[^$\n].*)?\n)*)`)
)

func steps(page string) (all []pageStep) {
	for _, block := range fence.FindAllStringSubmatchIndex(page, -1) {
		start, body := block[4], page[block[4]:block[5]]
		if name := fileName.FindStringSubmatch(body); name != nil {
			all = append(all, pageStep{command: fmt.Sprintf("cat >%s <<'EOF'\n%sEOF", name[1], body), at: start})
		}
		for _, m := range prompted.FindAllStringSubmatchIndex(body, -1) {
			all = append(all, pageStep{command: body[m[2]:m[3]], output: body[m[4]:m[5]], at: start + m[4]})
		}
	}
	return all
}

// A shell runs a bash script where a reader would, and returns its stdout.
type shell func(script string) (string, error)

// result is what a step really did.
type result struct{ output, status string }

// run takes all the steps in one session, so that cd, export and $? work as they do for a reader.
func (sh shell) run(t *testing.T, steps []pageStep) (results []result) {
	t.Helper()
	script := fmt.Sprintf("export COLUMNS=%d USER=ana\n", columns) +
		`exec 2>&1 </dev/null; ended() { local status=$?; printf '\0%d\0' $status; return $status; }; printf '\0'` + "\n"
	for _, s := range steps {
		script += s.command + "\nended\n"
	}
	printed, err := sh(script + "exit 0")
	rig.Must(t, err)
	fields := strings.Split(printed, "\x00")
	for pair := range slices.Chunk(fields[1:len(fields)-1], 2) {
		results = append(results, result{output: leftOut.ReplaceAllString(pair[0], ""), status: pair[1]})
	}
	if len(results) != len(steps) {
		t.Fatalf("the shell ended after %d of %d steps:\n%s", len(results), len(steps), printed)
	}
	return results
}

// The pages leave out spaces at the end of a line, and progress lines: Compose's come in any order, and
// sandhold's only on a slow machine.
var leftOut = regexp.MustCompile(`(?m)^( Container \S+ +\w+ *|still \w+ing .*)\n| +$`)

// varying is all that may differ between a page and a run.
var varying = regexp.MustCompile(strings.Join([]string{
	`(\d{4}-\d\d-\d\d|\d+ [A-Z][a-z]{2}) \d\d:\d\d(:\d\d)?`, // a time
	`\b(\d+(\.\d+)?(ms|s|m))+\b`,                            // how long something took, or its age
	`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,           // a UID
	`\b[0-9a-f]{12,64}\b`,                                   // the ID of a container or an image
	`https://127\.0\.0\.1:\d+`,                              // a cluster's endpoint
}, "|"))

// matches compares letter for letter. Only if the output has something that varies, or a line that the
// page has to break to fit, may the spaces and line breaks differ too.
func matches(shown, printed string) bool {
	if !varying.MatchString(printed) && fits(printed) {
		return shown == printed
	}
	words := func(text string) []string { return strings.Fields(varying.ReplaceAllString(text, "*")) }
	return slices.Equal(words(shown), words(printed))
}

func fits(text string) bool {
	return !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return utf8.RuneCountInString(line) > columns })
}

// faults lists where a page is wrong. A command must succeed, unless the page shows its status with "echo $?".
func faults(steps []pageStep, results []result) (found []string) {
	for i, s := range steps {
		got := results[i]
		if shown := i+1 < len(steps) && steps[i+1].command == "echo $?"; got.status != "0" && !shown {
			found = append(found, fmt.Sprintf("$ %s\nexits %s:\n%s", s.command, got.status, got.output))
		} else if !matches(s.output, got.output) {
			found = append(found, fmt.Sprintf("$ %s\nprints:\n%s\nbut the page shows:\n%s", s.command, got.output, s.output))
		}
		if !fits("$ " + s.command + "\n" + s.output) {
			found = append(found, fmt.Sprintf("$ %s\nis wider than %d columns on the page", s.command, columns))
		}
	}
	return found
}

// follow does what the page at path says, and fails the test wherever the page is wrong. A page that
// shows two unrelated sessions names the heading at which the second begins.
func (sh shell) follow(t *testing.T, path, secondSession string) {
	t.Helper()
	page := read(t, path)
	all := steps(page)
	if len(all) == 0 {
		t.Fatalf("%s has no steps", path)
	}
	var results []result
	if first, _, found := strings.Cut(page, "\n## "+secondSession+"\n"); found {
		results = sh.run(t, steps(first))
	}
	results = append(results, sh.run(t, all[len(results):])...)
	for _, fault := range faults(all, results) {
		t.Errorf("%s: %s", path, fault)
	}
	if *update {
		for i, s := range slices.Backward(all) {
			if !matches(s.output, results[i].output) {
				page = page[:s.at] + results[i].output + page[s.at+len(s.output):]
			}
		}
		rig.Must(t, os.WriteFile(path, []byte(page), 0o600))
	}
}

func TestAPageThatIsWrongFails(t *testing.T) {
	const page = "```yaml\n# a.yaml\nmode: Running\n```\n```console\n" +
		"$ cat a.yaml\n# a.yaml\nmode: Running\n" +
		"$ TOOK=0.3s\n" +
		"$ echo stopped \\\n    in $TOOK >&2\nstopped in 12s\n" +
		"$ (exit 4)\n$ echo $?\n4\n```\n"
	sh := shell(func(script string) (string, error) {
		return rig.Command(nil, "", "env", "--chdir", t.TempDir(), "bash", "-c", script)
	})
	check := func(page string) []string { return faults(steps(page), sh.run(t, steps(page))) }
	if found := check(page); found != nil {
		t.Errorf("the right page has faults: %q", found)
	}
	for right, wrong := range map[string]string{
		"Running\n$":     "Suspended\n$",
		": Running\n$":   ":  Running\n$",
		"stopped in 12s": "frozen in 12s",
		" 12s":           "",
		"\n4\n":          "\n3\n",
		"$ echo $?\n4\n": "",
		"$ TOOK":         "$ " + strings.Repeat(" ", columns) + "TOOK",
	} {
		if found := check(strings.Replace(page, right, wrong, 1)); len(found) != 1 {
			t.Errorf("with %q for %q, want one fault, got %q", wrong, right, found)
		}
	}
}
