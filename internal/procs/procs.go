// Package procs finds and ends groups of processes through Linux's /proc.
package procs

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Process is a process that has not ended.
type Process struct{ PID, Parent int }

// All lists every process but the caller.
func All() []Process {
	listed, _ := procfs.AllProcs() // with no /proc there is nothing to find
	var all []Process
	for _, p := range listed {
		if stat, err := p.Stat(); err == nil && stat.State != "Z" && p.PID != os.Getpid() {
			all = append(all, Process{PID: p.PID, Parent: stat.PPID})
		}
	}
	return all
}

// PIDs lists the id of every process. It reads no process's files, so it is quick.
func PIDs() []int {
	listed, _ := procfs.AllProcs() // with no /proc there is nothing to find
	pids := make([]int, len(listed))
	for i, p := range listed {
		pids[i] = p.PID
	}
	return pids
}

// Family lists the descendants of the process root, the processes that were started with variable
// ("NAME=value") in their environment, and their descendants. The variable finds daemons, which
// leave their parents.
func Family(root int, variable string) []int {
	children := map[int][]int{}
	var family []int
	for _, p := range All() {
		children[p.Parent] = append(children[p.Parent], p.PID)
		if (p.Parent == root && root != 0) || HasVariable(p.PID, variable) {
			family = append(family, p.PID)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
		delete(children, family[i])
	}
	slices.Sort(family)
	return slices.Compact(family)
}

// HasVariable reports whether a process was started with "NAME=value" in its environment.
func HasVariable(pid int, variable string) bool {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	env, _ := p.Environ() // another user's cannot be read
	return slices.Contains(env, variable)
}

// Runs reports whether a process was started from this program.
func Runs(pid int, program string) bool {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	command, _ := p.CmdLine() // one that has just ended has none
	return len(command) > 0 && command[0] == program
}

// Signal sends a signal to those of the processes that still exist.
func Signal(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal)
	}
}

// End asks the processes that list returns to end, kills those left after grace, and reports
// whether they are all gone.
func End(list func() []int, grace time.Duration) bool {
	pids := list()
	Signal(pids, syscall.SIGTERM)
	Signal(pids, syscall.SIGCONT)
	// Only a parent can wait for a process, so this polls.
	for start, pause := time.Now(), time.Millisecond; len(pids) > 0; pause = min(2*pause, 50*time.Millisecond) {
		waited := time.Since(start)
		if waited > grace+5*time.Second {
			return false
		}
		if waited >= grace {
			Signal(pids, syscall.SIGKILL)
		}
		time.Sleep(pause)
		pids = list()
	}
	return true
}
