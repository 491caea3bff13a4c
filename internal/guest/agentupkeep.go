package guest

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/sandbox"
)

// idleVariable, in a spec's env, says how long an agent with nothing to do is kept.
const idleVariable = "RESPAWN_AGENT_IDLE"

const (
	defaultAgentIdleTimeout = 10 * time.Minute
	minAgentIdleTimeout     = time.Second
)

func agentIdleTimeout(env map[string]string) time.Duration {
	timeout, err := time.ParseDuration(env[idleVariable])
	if err != nil {
		return defaultAgentIdleTimeout
	}
	return max(timeout, minAgentIdleTimeout)
}

func (a *agent) resetIdleTimer() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastUsed = time.Now()
	a.idleTimer.Reset(a.idleTimeout)
}

func (a *agent) idleTooLong() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.lastUsed) >= a.idleTimeout
}

// stopAgentIfIdle ends an agent that has nothing to do, unless it has jobs, which may wake it or
// would end with it.
func (c *conversation) stopAgentIfIdle(a *agent) {
	c.callMu.Lock()
	defer c.callMu.Unlock()
	if c.agent.Load() != a || !a.idleTooLong() { // it was replaced or used while this waited for the lock
		return
	}
	inTurn := c.turn.Load().live() || c.unnumberedTurn.Load().live()
	if inTurn || a.activity.isWorking() || len(c.jobs(a)) > 0 {
		a.resetIdleTimer()
		return
	}
	c.stopAgent(a)
}

// stopAgentIfFailed ends an agent whose turn has failed, since it may fail every later prompt too.
// One that is healthy and has jobs running gets a second chance.
func (c *conversation) stopAgentIfFailed(a *agent, end sandbox.Event) {
	if end.StopReason != sandbox.AgentFailed {
		a.failuresInARow.Store(0)
		// The agent has just shown that it does not need the helpers that have ended.
		a.setHelpers(stillAlive(a.currentHelpers()))
		return
	}
	failures := a.failuresInARow.Add(1)
	if failures > 1 || !c.isHealthy(a) || len(c.jobs(a)) == 0 {
		c.stopAgent(a)
	}
}

func (c *conversation) stopCurrentAgent() {
	if a := c.agent.Load(); a != nil {
		c.stopAgent(a)
	}
}

// stopAgent ends an agent, so that the next prompt starts another. It notes the jobs that end with
// it, except those among the processes that are meant to end.
func (c *conversation) stopAgent(a *agent, meantToEnd ...int) {
	wasCurrent := c.agent.CompareAndSwap(a, nil)
	if !wasCurrent { // whoever took it away notes its jobs
		a.stop()
		return
	}
	jobs := c.jobs(a)
	a.stop()
	c.noteEndedJobs(jobs, meantToEnd)
}

// isHealthy reports whether the agent can be expected to take a prompt. That it is connected is not
// enough, since an adapter may well outlive the program that it speaks for.
func (c *conversation) isHealthy(a *agent) bool {
	if c.workingDirDeleted(a) || !a.connected() {
		return false
	}
	for _, pid := range a.processes() {
		outlook := procs.OutlookOf(pid)
		if outlook == procs.Ending || (outlook == procs.Stopping && !c.server.holdingProcesses.Load()) {
			return false
		}
	}
	return true
}

func (c *conversation) workingDirDeleted(a *agent) bool {
	var dir string
	c.server.account.asUser(func() { dir, _ = os.Readlink(fmt.Sprintf("/proc/%d/cwd", a.pid())) })
	return strings.HasSuffix(dir, " (deleted)")
}
