// Package procs finds, stops and ends groups of processes through Linux's /proc. It belongs to the
// guest, and the server's process runtime uses it too.
package procs

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// Process is a process that has not ended.
type Process struct {
	PID     int
	Parent  int
	Session int
	// Name is that of its program.
	Name    string
	Stopped bool
}

// These are states of a process, as /proc/PID/stat gives them.
const (
	stateStopped = "T"
	stateZombie  = "Z"
)

// Find returns a process, unless it has ended.
func Find(pid int) (Process, bool) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return Process{}, false
	}
	return describe(p)
}

func describe(p procfs.Proc) (process Process, alive bool) {
	stat, err := p.Stat()
	if err != nil || stat.State == stateZombie {
		return Process{}, false
	}
	return Process{
		PID:     p.PID,
		Parent:  stat.PPID,
		Session: stat.Session,
		Name:    stat.Comm,
		Stopped: stat.State == stateStopped,
	}, true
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
// leave their parents. With a root of 0, only the variable counts.
func Family(root int, variable string) []int {
	children := map[int][]int{}
	var family []int
	for _, p := range All() {
		children[p.Parent] = append(children[p.Parent], p.PID)
		isChildOfRoot := root != 0 && p.Parent == root
		if isChildOfRoot || HasVariable(p.PID, variable) {
			family = append(family, p.PID)
		}
	}
	// The list grows as it is walked, until it has every descendant.
	for i := 0; i < len(family); i++ {
		pid := family[i]
		family = append(family, children[pid]...)
		delete(children, pid) // a process may be listed twice, and its children are added only once
	}
	slices.Sort(family)
	return slices.Compact(family)
}

// InContainer lists a container's processes, except the first, the caller, and those of a program that were started
// from outside. Those have no parent inside.
func InContainer(exceptProgram string) []int {
	var pids []int
	for _, process := range All() {
		isExcepted := process.Parent == 0 && Runs(process.PID, exceptProgram)
		if process.PID != 1 && !isExcepted {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// HasVariable reports whether a process was started with "NAME=value" in its environment.
func HasVariable(pid int, variable string) bool {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	env, _ := p.Environ() // that of another user's process cannot be read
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
		if inode, writable := parseMapping(line); writable {
			inodes[inode] = true
		}
	}
	return err
}

// parseMapping returns the inode of a line of /proc/PID/maps, if the mapping is shared and writable.
// A shared mapping that is read-only now is left out: once it is made writable, its first write
// moves the ctime.
func parseMapping(line string) (inode uint64, writable bool) {
	// After the address come the mode (such as "rw-s"), the offset, the device and the inode.
	_, afterAddress, _ := strings.Cut(line, " ")
	mode, _, _ := strings.Cut(afterAddress, " ")
	if !strings.Contains(mode, "w") || !strings.HasSuffix(mode, "s") {
		return 0, false
	}
	inode, _ = strconv.ParseUint(strings.Fields(afterAddress)[3], 10, 64) // the kernel writes a number there
	return inode, true
}
