package guest

import (
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
)

// job is a process that one of an agent's tools has left running.
type job struct {
	procs.Process
	command string
}

func (j job) alive() bool {
	_, alive := procs.Find(j.PID)
	return alive
}

// family lists the processes that came from a conversation's agents, the running one aside.
func (c *conversation) family(a *agent) (family []int) {
	root := 0
	if a != nil {
		root = a.cmd.Process.Pid
	}
	c.account.asUser(func() { family = procs.Family(root, conversationVariable+"="+c.id) })
	return slices.DeleteFunc(family, func(pid int) bool { return pid == root })
}

// partsOf lists the processes that an agent has started for itself, such as its CLI and MCP servers.
// Agents run their tools in other sessions.
func (c *conversation) partsOf(a *agent) []int {
	return slices.DeleteFunc(c.family(a), func(pid int) bool {
		p, alive := procs.Find(pid)
		return !alive || p.Session != a.cmd.Process.Pid
	})
}

// jobs lists the processes of the family that have left the agent's session or lost their parent,
// and their children. The agent may be nil.
func (c *conversation) jobs(a *agent) (jobs []job) {
	members := map[int]procs.Process{}
	family := c.family(a)
	for _, pid := range family {
		if p, alive := procs.Find(pid); alive {
			members[pid] = p
		}
	}
	isPart := func(p procs.Process) bool {
		for a != nil && p.Session == a.cmd.Process.Pid {
			if p.Parent == a.cmd.Process.Pid || slices.Contains(a.processes(), p.PID) {
				return true
			}
			p = members[p.Parent]
		}
		return false
	}
	for _, pid := range family {
		if p, alive := members[pid]; alive && !isPart(p) {
			jobs = append(jobs, job{p, strings.Join(procs.Command(pid), " ")})
		}
	}
	return jobs
}

// nameJobs returns the commands that a person would know the jobs by: not the shells that agents wrap
// them in, and not their own helpers.
func (c *conversation) nameJobs(jobs []job) (names []string) {
	isShell := func(j job) bool { return slices.Contains([]string{"sh", "bash", "dash", "ash", "zsh"}, j.Name) }
	for _, j := range jobs {
		isHelper := slices.ContainsFunc(jobs, func(parent job) bool { return parent.PID == j.Parent && !isShell(parent) })
		isWrapper := isShell(j) && slices.ContainsFunc(jobs, func(child job) bool { return child.Parent == j.PID })
		if !isHelper && !isWrapper && j.command != "" {
			names = append(names, clip(c.secrets.masks().String(j.command), maxLabel))
		}
	}
	return fewJobs(names)
}

// fewJobs keeps one more than is ever named, which shows that there are others.
func fewJobs(names []string) []string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	return names[:min(len(names), guestapi.MaxNamedJobs+1)]
}

// noteEndedJobs keeps the names of jobs for the next prompt.
func (c *conversation) noteEndedJobs(jobs []job) {
	names := c.nameJobs(jobs)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endedJobs = fewJobs(slices.Concat(c.endedJobs, names))
}

func (c *conversation) takeEndedJobs() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	ended := c.endedJobs
	c.endedJobs = nil
	return ended
}
