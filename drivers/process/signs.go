package process

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// This file finds the processes of a run that has no living keeper. It looks for signs: things that a process
// inherits from the sandbox. A process can get rid of every sign, so the search can miss some.

// tokenVariable carries a sandbox's token in the environment of its processes.
const tokenVariable = "SANDHOLD_PROCESS_TOKEN"

func tokensIn(environment []string) []string {
	var tokens []string
	for _, pair := range environment {
		if token, ok := strings.CutPrefix(pair, tokenVariable+"="); ok {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// signs are what ties a process to a sandbox, besides its parent and its session.
type signs struct {
	tokens []string
	// folder is the process's current folder. It is set only if the process has no terminal, and so may be a
	// daemon.
	folder string
}

// table is the system's processes at about one moment, indexed for any number of censuses.
type table struct {
	byPID     map[int]process
	byParent  map[int][]process
	bySession map[int][]process
	byToken   map[string][]process
	byFolder  map[string][]process
}

func readTable() (*table, error) {
	t := newTable()
	if err := listProcesses(func(p process) { t.add(p, signsOf(p)) }); err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	return t, nil
}

func newTable() *table {
	return &table{map[int]process{}, map[int][]process{}, map[int][]process{}, map[string][]process{}, map[string][]process{}}
}

func (t *table) add(p process, s signs) {
	t.byPID[p.PID] = p
	t.byParent[p.parent] = append(t.byParent[p.parent], p)
	t.bySession[p.session] = append(t.bySession[p.session], p)
	t.byFolder[s.folder] = append(t.byFolder[s.folder], p)
	for _, token := range s.tokens {
		t.byToken[token] = append(t.byToken[token], p)
	}
}

// census starts from the recorded processes and those that carry the token. It adds their descendants, and
// the members of the sessions that they lead.
func (t *table) census(def definition, r run) census {
	queue := slices.Clone(t.byToken[def.Token])
	for _, id := range append([]processID{r.Leader, r.Keeper}, r.Seen...) {
		if p, ok := t.byPID[id.PID]; ok && id.PID != 0 && p.processID == id {
			queue = append(queue, p)
		}
	}

	var c census
	visited, sessions := map[int]bool{}, map[int]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		if visited[p.PID] {
			continue
		}
		visited[p.PID] = true
		if p.state != dead && p.processID != r.Keeper {
			c.members = append(c.members, p.processID)
		}
		queue = append(queue, t.byParent[p.PID]...)
		if p.session > 0 && !sessions[p.session] && (p.session == p.PID || p.session == r.Leader.PID) {
			sessions[p.session] = true
			queue = append(queue, t.bySession[p.session]...)
		}
	}
	c.sort()
	for _, p := range t.nearby(def, r) {
		if !visited[p.PID] && p.state != dead {
			visited[p.PID] = true
			c.suspects = append(c.suspects, p.processID)
		}
	}
	return c
}

// nearby returns the processes that show only a weak sign, which an unrelated process could show too. Either
// the process is in a session with the run's number, or it started during the run, has no terminal, and has
// the workdir as its current folder.
func (t *table) nearby(def definition, r run) []process {
	if r.Leader.PID == 0 {
		return nil
	}
	var near []process
	// The kernel reuses a PID only after the session with that number is empty. So if the leader's PID is
	// taken, the run's session has no member left to find here.
	if _, taken := t.byPID[r.Leader.PID]; !taken {
		near = slices.Clone(t.bySession[r.Leader.PID])
	}
	ownSession := t.byPID[os.Getpid()].session
	for _, p := range t.byFolder[def.Workdir] {
		if p.Start >= r.Leader.Start && p.session != ownSession {
			near = append(near, p)
		}
	}
	return near
}
