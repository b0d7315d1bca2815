package process

import (
	"cmp"
	"errors"
	"slices"
	"syscall"
)

// census lists the living processes of one sandbox.
type census struct {
	// members certainly belong to the sandbox. The youngest come first.
	members []processID
	// suspects may or may not belong to the sandbox. They are never signalled, but they keep a stop from
	// being confirmed.
	suspects []processID
	// ended are the PIDs that were listed, and then were gone or could not be read. Any of
	// them may have left a child that this census missed.
	ended []int
}

func (c census) equal(other census) bool {
	return slices.Equal(c.members, other.members) && slices.Equal(c.ended, other.ended)
}

func (c census) sort() {
	slices.SortFunc(c.members, func(a, b processID) int {
		return cmp.Or(cmp.Compare(b.Start, a.Start), cmp.Compare(b.PID, a.PID))
	})
	slices.Sort(c.ended)
}

// roll finds the processes of one run. It asks the kernel for the keeper's descendants if the keeper is
// alive, and otherwise looks for the signs in signs.go.
type roll struct {
	def  definition
	run  run
	scan func() (*table, error)
}

// call takes a census. It passes each member to found at the earliest moment, since a
// process that forks and exits in a loop is gone long before the census is complete.
func (r roll) call(found func(processID)) (census, error) {
	keeperState, err := r.run.Keeper.state()
	if err != nil {
		return census{}, err
	}
	if keeperState != dead && listsChildren() {
		return descendants(r.run.Keeper.PID, found), nil
	}
	t, err := r.scan()
	if err != nil {
		return census{}, err
	}
	c := t.census(r.def, r.run)
	for _, id := range c.members {
		found(id)
	}
	return c, nil
}

// count takes a census and does nothing to the members.
func (r roll) count() (census, error) { return r.call(func(processID) {}) }

// descendants follows the kernel's lists of children, down from the keeper.
func descendants(keeperPID int, found func(processID)) census {
	var c census
	inside := map[int]bool{keeperPID: true}
	for queue := []int{keeperPID}; len(queue) > 0; queue = queue[1:] {
		for pid := range childrenOf(queue[0]) {
			if inside[pid] {
				continue
			}
			p, err := readProcess(pid)
			// If the parent is outside the sandbox, an unrelated process has taken the PID since it was
			// listed.
			if err != nil || p.state == dead || !inside[p.parent] {
				c.ended = append(c.ended, pid)
				continue
			}
			found(p.processID)
			inside[pid] = true
			c.members = append(c.members, p.processID)
			queue = append(queue, pid)
		}
	}
	c.sort()
	return c
}

// frozen reports whether no process of the run can execute. One census cannot tell, because a process may
// fork during the census. So frozen takes a second census, which must find the same processes.
func (r roll) frozen() (bool, error) {
	r.scan = readTable
	first, err := r.count()
	if err != nil || len(first.suspects) > 0 {
		return false, err
	}
	for _, id := range first.members {
		if !halted(id.PID) {
			return false, nil
		}
	}
	second, err := r.count()
	if err != nil || !first.equal(second) {
		return false, err
	}
	return !slices.ContainsFunc(second.ended, hidden), nil
}

// hidden reports whether a process exists that sandhold is not allowed to look at.
func hidden(pid int) bool {
	p, err := readProcess(pid)
	return err != nil || p.PID == 0 && errors.Is(syscall.Kill(pid, 0), syscall.EPERM)
}
