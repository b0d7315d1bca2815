//go:build e2e

package examples_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
)

const token = "s3cret"

// forge stands in for GitHub and GitLab. It takes comments on pull request 7, and the
// methods github and gitlab run the shell of a repo's pipelines for real.
type forge struct {
	url string
	// origin is the git repo, and binary the sandhold that jobs use.
	origin, binary string
	secrets        vars
	artifact       string // the content of the last one
	// runner is the disk of the one machine that runs every job.
	runner string

	mu       sync.Mutex
	comments []string
}

// event is what sets pipelines off.
type event struct {
	kind   string // pull_request, push or schedule
	fork   bool
	timer  string // apply or drift; on GitLab, the schedule's description
	commit string
}

// codes has the exit code of each job that ran.
type codes map[string]int

func newForge(t *testing.T) *forge {
	t.Helper()
	f := &forge{runner: t.TempDir()}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /repos/org/fleet/issues/7/comments", func(w http.ResponseWriter, r *http.Request) {
		var comment struct{ Body string }
		err := json.NewDecoder(r.Body).Decode(&comment)
		f.post(w, err == nil && r.Header.Get("Authorization") == "Bearer "+token, comment.Body)
	})
	mux.HandleFunc("POST /projects/1/merge_requests/7/notes", func(w http.ResponseWriter, r *http.Request) {
		f.post(w, r.Header.Get("Private-Token") == token, r.PostFormValue("body"))
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *forge) post(w http.ResponseWriter, allowed bool, comment string) {
	if !allowed {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.comments = append(f.comments, comment)
	w.WriteHeader(http.StatusCreated)
}

// newComments returns those posted since it was last called, as one text.
func (f *forge) newComments() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer func() { f.comments = nil }()
	return strings.Join(f.comments, "\n")
}

// jobEnv is the environment of a job. Jobs share the runner's disk, but each has an empty state.
func (f *forge) jobEnv(t *testing.T) vars {
	t.Helper()
	return machine(t).with(vars{"HOME": f.runner, "TMPDIR": f.runner, "SANDHOLD_STATE": filepath.Join(t.TempDir(), "state.db")})
}

// wantNoKeys checks that a job has left no Docker context, and so no TLS key, in these folders.
func wantNoKeys(t *testing.T, folders ...string) {
	t.Helper()
	left, err := rig.Command(nil, "", slices.Concat([]string{"find"}, folders, []string{"-name", "contexts"})...)
	if rig.Must(t, err); left != "" {
		t.Errorf("the job leaves %s behind", left)
	}
}

func (f *forge) checkout(t *testing.T, dir, ref string) {
	t.Helper()
	mustBash(t, dir, machine(t).with(vars{"ORIGIN": f.origin, "REF": ref}), `git clone --quiet "$ORIGIN" . && git checkout --quiet "$REF"`)
}

// holds evaluates the conditions that the examples use: terms joined by &&, each a
// comparison or a single value. An empty condition holds.
func holds(t *testing.T, condition string, values vars) bool {
	t.Helper()
	value := func(word string) string {
		if word[0] == '"' || word[0] == '\'' {
			return word[1 : len(word)-1]
		}
		found, ok := values[strings.TrimPrefix(word, "$")]
		if !ok {
			t.Fatalf("%s is unknown, in the condition %s", word, condition)
		}
		return found
	}
	for term := range strings.SplitSeq(condition, "&&") {
		switch words := strings.Fields(term); {
		case len(words) == 0:
		case len(words) == 1:
			if value(words[0]) == "" {
				return false
			}
		case len(words) == 3 && (words[1] == "==" || words[1] == "!="):
			if (value(words[0]) == value(words[2])) != (words[1] == "==") {
				return false
			}
		default:
			t.Fatalf("cannot evaluate %s", condition)
		}
	}
	return true
}
