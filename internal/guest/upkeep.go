package guest

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/guest/procs"
)

// idleVariable, in a spec's env, says how long an agent with nothing to do is kept.
const idleVariable = "RESPAWN_AGENT_IDLE"

func idleTime(env map[string]string) time.Duration {
	if given, err := time.ParseDuration(env[idleVariable]); err == nil {
		return max(given, time.Second)
	}
	return 10 * time.Minute
}

// keep starts the agent's idle time anew.
func (a *agent) keep() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.usedAt = time.Now()
	a.idle.Reset(a.idleTime)
}

func (a *agent) overdue() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.usedAt) >= a.idleTime
}

// retire ends an agent that has nothing to do, unless it has jobs that may wake it or would go with it.
func (c *conversation) retire(a *agent) {
	c.busy.Lock()
	defer c.busy.Unlock()
	if c.agent.Load() != a || !a.overdue() { // it may have been used while this waited
		return
	}
	if c.turn.Load().live() || c.own.Load().live() || a.activity.isWorking() || len(c.jobs(a)) > 0 {
		a.keep()
		return
	}
	c.dismiss(a)
}

// dismiss ends an agent, so that the next prompt starts another. It notes the jobs that go with it,
// but for the processes that are meant to end.
func (c *conversation) dismiss(a *agent, unwanted ...int) {
	if !c.agent.CompareAndSwap(a, nil) {
		a.stop()
		return
	}
	jobs := c.jobs(a)
	a.stop()
	c.noteEndedJobs(slices.DeleteFunc(jobs, func(j job) bool { return j.alive() || slices.Contains(unwanted, j.PID) }))
}

// sound reports whether the agent can be expected to take a prompt. An adapter may well outlive
// the program that it speaks for.
func (c *conversation) sound(a *agent) bool {
	var folder string
	c.account.asUser(func() { folder, _ = os.Readlink(fmt.Sprintf("/proc/%d/cwd", a.cmd.Process.Pid)) })
	if strings.HasSuffix(folder, " (deleted)") || !a.alive() {
		return false
	}
	return !slices.ContainsFunc(a.processes(), func(pid int) bool {
		p, alive := procs.Find(pid)
		return !alive || (p.Stopped && !c.holding.Load())
	})
}

func stillAlive(pids []int) []int {
	return slices.DeleteFunc(slices.Clone(pids), func(pid int) bool {
		_, alive := procs.Find(pid)
		return !alive
	})
}
