package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// keeperExitWait is how long status waits for a keeper to exit after its last process has gone.
const keeperExitWait = 100 * time.Millisecond

var errKeeperLost = errors.New("its keeper was killed, so sandhold cannot know all of its processes: run sandhold status on the sandbox to see what to do")

// status is a sandbox's phase, and the run that it was read from.
type status struct {
	phase  schema.Phase
	detail string
	run    run
	// lost is set when the keeper was killed, after which no stop or freeze can be confirmed.
	lost bool
	// ended is set when every process that sandhold can find has exited.
	ended bool
}

// beyondReach reports whether a stop has done all that it can, and still cannot be confirmed.
func (st status) beyondReach() bool { return st.lost && st.ended }

// status finds the sandbox's phase. It calls scan, which lists every process, only if the leader is gone and
// no keeper can tell what the leader left behind.
func (s store) status(def definition, scan func() (*table, error)) (status, error) {
	r, err := s.lastRun(def)
	if err != nil {
		return status{}, err
	}
	leaderState, err := r.Leader.state()
	if err != nil {
		return status{}, err
	}
	if leaderState == dead {
		return s.afterExit(roll{def, r, scan})
	}
	st := status{phase: schema.Running, detail: fmt.Sprintf("PID %d", r.Leader.PID), run: r}
	st.lost, err = s.keeperLost(def, r)
	if err != nil || leaderState == active {
		return st, err
	}

	frozen, err := roll{def, r, scan}.frozen()
	switch {
	case frozen && st.lost:
		st.phase, st.detail = schema.Failed, s.lostDetail(def, r)
	case frozen:
		st.phase, st.detail = schema.Paused, st.detail+" is stopped by a signal"
	case r.Thawing:
		st.phase, st.detail = schema.Failed, "a resume was interrupted, so only some of its processes were thawed"
	default:
		st.detail += " is stopped by a signal, but other processes run"
	}
	return st, err
}

// afterExit returns the status of a sandbox whose command does not run.
func (s store) afterExit(processes roll) (status, error) {
	def, r := processes.def, processes.run
	kept, err := processes.stillKept()
	if err != nil {
		return status{}, err
	}
	lost, err := s.keeperLost(def, r)
	if err != nil {
		return status{}, err
	}
	locked, err := logLocked(s.logPath(def))
	if err != nil {
		return status{}, err
	}
	// A keeper that ended by itself saw the last process go, so there is nothing to look for.
	var c census
	if kept || lost || r.Leader.PID != 0 && r.Keeper.PID == 0 || locked {
		c, err = processes.count()
	}

	st := status{phase: schema.Failed, run: r, lost: lost, ended: len(c.members) == 0}
	switch {
	case !st.ended:
		st.detail = "its command exited and left " + listPIDs(c.members)
	case kept:
		st.detail = fmt.Sprintf("its command exited, and its keeper (PID %d) still waits for a process", r.Keeper.PID)
	case lost:
		st.detail = s.lostDetail(def, r)
	case len(c.suspects) > 0:
		st.detail = fmt.Sprintf("its command exited and may have left %s: end what belongs to the sandbox, or remove %s if nothing does",
			listPIDs(c.suspects), s.runPath(def))
	case locked:
		st.detail = "one of its processes still has " + s.logPath(def) + " open"
	case r.Leader.PID != 0:
		st.phase, st.detail = schema.Suspended, "its command exited; the output is in "+s.logPath(def)
	default:
		st.phase = schema.Suspended
	}
	return st, err
}

// stillKept reports whether the keeper lives on after the command. A keeper with no process
// left gets a moment to exit, so that an ordinary end does not read as Failed.
func (r roll) stillKept() (kept bool, err error) {
	moment, cancel := context.WithTimeout(context.Background(), keeperExitWait)
	defer cancel()
	_ = poll(moment, func() (bool, error) {
		var state processState
		state, err = r.run.Keeper.state()
		kept = state != dead
		if !kept {
			return true, nil
		}
		var c census
		c, err = r.count()
		return len(c.members) > 0, err
	})
	return kept, err
}

// keeperLost reports whether the run's keeper died before it had seen all the run's processes end.
func (s store) keeperLost(def definition, r run) (bool, error) {
	if r.Keeper.PID == 0 {
		return false, nil
	}
	// Check the keeper before the pledge, because a keeper that ends normally removes its pledge and then
	// exits.
	if state, err := r.Keeper.state(); state != dead || err != nil {
		return false, err
	}
	_, err := os.Lstat(s.pledgePath(def))
	return err == nil, ignoreAbsent(err)
}

func (s store) lostDetail(def definition, r run) string {
	return fmt.Sprintf("its keeper (PID %d) was killed, so sandhold cannot know all of its processes: "+
		"end any that still run, then remove %s and try again", r.Keeper.PID, s.pledgePath(def))
}

func listPIDs(ids []processID) string {
	oldest := fmt.Sprint("PID ", ids[len(ids)-1].PID)
	if len(ids) == 1 {
		return oldest
	}
	return fmt.Sprintf("%s and %d more", oldest, len(ids)-1)
}
