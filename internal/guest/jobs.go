package guest

import (
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
)

// The processes that come from an agent are of two kinds. Its helpers, such as its CLI and MCP
// servers, stay in the agent's Unix session. Its tools run in other sessions, and what they leave
// running are jobs.

// job is a process that one of an agent's tools has left running.
type job struct {
	procs.Process
	command string
}

func isAlive(pid int) bool {
	_, alive := procs.Find(pid)
	return alive
}

func stillAlive(pids []int) []int {
	return slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return !isAlive(pid) })
}

// descendants lists the processes that came from any of the conversation's agents, running or ended.
// The running agent, which may be nil, is not among them.
func (c *conversation) descendants(a *agent) []int {
	agentPID := 0
	if a != nil {
		agentPID = a.pid()
	}
	var pids []int
	c.server.account.asUser(func() { pids = procs.Family(agentPID, conversationVariable+"="+c.id) })
	return slices.DeleteFunc(pids, func(pid int) bool { return pid == agentPID })
}

// findHelpers lists the processes that an agent has started for itself.
func (c *conversation) findHelpers(a *agent) []int {
	return slices.DeleteFunc(c.descendants(a), func(pid int) bool {
		process, alive := procs.Find(pid)
		return !alive || process.Session != a.pid()
	})
}

// jobs lists the descendants that have left the agent's session or lost their parent, and their
// children. The agent may be nil.
func (c *conversation) jobs(a *agent) []job {
	pids := c.descendants(a)
	byPID := map[int]procs.Process{}
	for _, pid := range pids {
		if process, alive := procs.Find(pid); alive {
			byPID[pid] = process
		}
	}
	var jobs []job
	for _, pid := range pids {
		process, alive := byPID[pid]
		if alive && !belongsToAgent(a, process, byPID) && !c.terminal.Load().owns(process) {
			jobs = append(jobs, job{Process: process, command: strings.Join(procs.Command(pid), " ")})
		}
	}
	return jobs
}

// belongsToAgent reports whether a process's line of parents leads to the agent or to one of its
// helpers, without leaving the agent's session.
func belongsToAgent(a *agent, process procs.Process, byPID map[int]procs.Process) bool {
	if a == nil {
		return false
	}
	for process.Session == a.pid() {
		if process.Parent == a.pid() || slices.Contains(a.processes(), process.PID) {
			return true
		}
		process = byPID[process.Parent]
	}
	return false
}

var shellNames = []string{"sh", "bash", "dash", "ash", "zsh"}

func (j job) isShell() bool { return slices.Contains(shellNames, j.Name) }

// isWrapper reports whether the job is a shell that runs another of the jobs.
func (j job) isWrapper(jobs []job) bool {
	return j.isShell() && slices.ContainsFunc(jobs, func(child job) bool { return child.Parent == j.PID })
}

// isSubprocess reports whether another of the jobs, and not a shell, has started the job.
func (j job) isSubprocess(jobs []job) bool {
	return slices.ContainsFunc(jobs, func(parent job) bool { return parent.PID == j.Parent && !parent.isShell() })
}

// nameJobs returns the commands that a person would know the jobs by: not the shells that agents wrap
// them in, and not their own subprocesses.
func (c *conversation) nameJobs(jobs []job) []string {
	var names []string
	for _, j := range jobs {
		if !j.isSubprocess(jobs) && !j.isWrapper(jobs) && j.command != "" {
			names = append(names, c.server.secrets.maskAndTruncate(j.command, maxLabelBytes))
		}
	}
	return limitJobNames(names)
}

// limitJobNames sorts names and drops repeats. It keeps one more than is ever shown, which tells
// that there are others.
func limitJobNames(names []string) []string {
	sorted := slices.Sorted(slices.Values(names))
	return firstN(slices.Compact(sorted), guestapi.MaxNamedJobs+1)
}

// noteEndedJobs keeps, for the next prompt, the names of those of the jobs that have ended and were not meant to.
func (c *conversation) noteEndedJobs(jobs []job, meantToEnd []int) {
	ended := slices.DeleteFunc(jobs, func(j job) bool { return isAlive(j.PID) || slices.Contains(meantToEnd, j.PID) })
	names := c.nameJobs(ended)
	c.endedJobsMu.Lock()
	defer c.endedJobsMu.Unlock()
	c.endedJobs = limitJobNames(slices.Concat(c.endedJobs, names))
}

func (c *conversation) peekEndedJobs() []string {
	c.endedJobsMu.Lock()
	defer c.endedJobsMu.Unlock()
	return c.endedJobs
}

func (c *conversation) takeEndedJobs() []string {
	c.endedJobsMu.Lock()
	defer c.endedJobsMu.Unlock()
	ended := c.endedJobs
	c.endedJobs = nil
	return ended
}
