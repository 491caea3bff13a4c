// Package procs finds and ends groups of processes through Linux's /proc.
package procs

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Process is a process that has not ended.
type Process struct {
	PID, Parent, Session int
	// Name is that of its program.
	Name    string
	Stopped bool
}

// Find returns a process, unless it has ended.
func Find(pid int) (Process, bool) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return Process{}, false
	}
	return describe(p)
}

func describe(p procfs.Proc) (Process, bool) {
	stat, err := p.Stat()
	found := Process{PID: p.PID, Parent: stat.PPID, Session: stat.Session, Name: stat.Comm, Stopped: stat.State == "T"}
	return found, err == nil && stat.State != "Z"
}

// All lists every process but the caller.
func All() []Process {
	listed, _ := procfs.AllProcs() // with no /proc there is nothing to find
	var all []Process
	for _, p := range listed {
		if found, alive := describe(p); alive && p.PID != os.Getpid() {
			all = append(all, found)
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
	command := Command(pid)
	return len(command) > 0 && command[0] == program
}

// Command returns a process's arguments. One that has just ended has none.
func Command(pid int) []string {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	command, _ := p.CmdLine()
	return command
}

// AddMapped adds the inodes of the files that a process has mapped so that it can write to them.
func AddMapped(inodes map[uint64]bool, pid int) error {
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(table)) {
		// The fields are the address, the mode, the offset, the device and the inode. A shared mapping
		// that is read-only now is left out: once it is made writable, its first write moves the ctime.
		if _, rest, _ := strings.Cut(line, " "); len(rest) > 3 && rest[1] == 'w' && rest[3] == 's' {
			inode, _ := strconv.ParseUint(strings.Fields(rest)[3], 10, 64) // the kernel wrote it
			inodes[inode] = true
		}
	}
	return err
}

// Hold stops the processes that list returns, and returns what lets them go on. Parents stop first
// and go on last, so that no shell sees its job stopped. Those that were stopped already stay so.
func Hold(list func() []int) (release func()) {
	var held []int
	seen := map[int]bool{}
	for range 100 { // a process may fork before the signal reaches it
		fresh := slices.DeleteFunc(list(), func(pid int) bool { return seen[pid] })
		if len(fresh) == 0 {
			break
		}
		for _, p := range parentsFirst(fresh) {
			if !p.Stopped {
				held = append(held, p.PID)
				Signal([]int{p.PID}, syscall.SIGSTOP)
			}
		}
		for _, pid := range fresh {
			seen[pid] = true
		}
	}
	slices.Reverse(held)
	return sync.OnceFunc(func() { Signal(held, syscall.SIGCONT) })
}

func parentsFirst(pids []int) (ordered []Process) {
	waiting := map[int]Process{}
	for _, pid := range pids {
		if p, alive := Find(pid); alive {
			waiting[pid] = p
		}
	}
	var add func(pid int)
	add = func(pid int) {
		if p, waits := waiting[pid]; waits {
			delete(waiting, pid)
			add(p.Parent)
			ordered = append(ordered, p)
		}
	}
	for _, pid := range pids {
		add(pid)
	}
	return ordered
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
