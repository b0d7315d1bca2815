package process

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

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

// table is the system's processes at about one moment, indexed for any number of censuses.
type table struct {
	byPID     map[int]process
	byParent  map[int][]process
	bySession map[int][]process
	byToken   map[string][]process
}

func readTable() (*table, error) {
	all, err := listProcesses()
	if err != nil {
		return nil, fmt.Errorf("listing processes: %w", err)
	}
	return newTable(all, tokensOf), nil
}

func newTable(all []process, tokensOf func(pid int) []string) *table {
	t := &table{map[int]process{}, map[int][]process{}, map[int][]process{}, map[string][]process{}}
	for _, p := range all {
		t.byPID[p.PID] = p
		t.byParent[p.parent] = append(t.byParent[p.parent], p)
		t.bySession[p.session] = append(t.bySession[p.session], p)
		for _, token := range tokensOf(p.PID) {
			t.byToken[token] = append(t.byToken[token], p)
		}
	}
	return t
}

// census is the living processes of one sandbox.
type census struct {
	// members are certainly its own. The youngest come first.
	members []processID
	// suspects are in a session with the number of the run's, and show no other sign.
	// That number may have been reused, so they are neither signalled nor overlooked.
	suspects []processID
}

// census starts from the recorded processes and the token's bearers, and adds their
// descendants and the sessions that they lead.
func (t *table) census(token string, r run) census {
	queue := slices.Clone(t.byToken[token])
	for _, id := range append([]processID{r.Leader}, r.Seen...) {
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
		if p.state != dead {
			c.members = append(c.members, p.processID)
		}
		queue = append(queue, t.byParent[p.PID]...)
		if p.session > 0 && !sessions[p.session] && (p.session == p.PID || p.session == r.Leader.PID) {
			sessions[p.session] = true
			queue = append(queue, t.bySession[p.session]...)
		}
	}
	slices.SortFunc(c.members, func(a, b processID) int {
		return cmp.Or(cmp.Compare(b.Start, a.Start), cmp.Compare(b.PID, a.PID))
	})

	// The kernel gives out a PID again only once the session of that number is empty.
	if _, taken := t.byPID[r.Leader.PID]; !taken && r.Leader.PID != 0 {
		for _, p := range t.bySession[r.Leader.PID] {
			if !visited[p.PID] && p.state != dead {
				c.suspects = append(c.suspects, p.processID)
			}
		}
	}
	return c
}
