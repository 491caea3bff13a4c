package procs

import (
	"slices"
	"sync"
	"syscall"
	"time"
)

// maxHoldRounds bounds how often Hold looks for processes that are new since it last did.
const maxHoldRounds = 100

// Hold stops the processes that list returns, and returns what lets them go on. Parents stop first
// and go on last, so that no shell sees its job stopped. Those that were stopped already stay so.
func Hold(list func() []int) (release func()) {
	var held []int
	seen := map[int]bool{}
	for range maxHoldRounds { // a process may fork before the signal reaches it
		unseen := slices.DeleteFunc(list(), func(pid int) bool { return seen[pid] })
		if len(unseen) == 0 {
			break
		}
		for _, process := range parentsFirst(unseen) {
			if !process.Stopped {
				held = append(held, process.PID)
				Signal([]int{process.PID}, syscall.SIGSTOP)
			}
		}
		for _, pid := range unseen {
			seen[pid] = true
		}
	}
	slices.Reverse(held)
	return sync.OnceFunc(func() { Signal(held, syscall.SIGCONT) })
}

// parentsFirst returns those of the processes that are alive, each after its parent.
func parentsFirst(pids []int) []Process {
	remaining := map[int]Process{}
	for _, pid := range pids {
		if process, alive := Find(pid); alive {
			remaining[pid] = process
		}
	}
	var ordered []Process
	var addAfterParent func(pid int)
	addAfterParent = func(pid int) {
		process, found := remaining[pid]
		if !found {
			return
		}
		delete(remaining, pid)
		addAfterParent(process.Parent)
		ordered = append(ordered, process)
	}
	for _, pid := range pids {
		addAfterParent(pid)
	}
	return ordered
}

// Signal sends a signal to those of the processes that still exist.
func Signal(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal)
	}
}

const (
	// killWait is how long End waits for processes that it has killed.
	killWait        = 5 * time.Second
	maxPollInterval = 50 * time.Millisecond
)

// End asks the processes that list returns to end, kills those left after grace, and reports
// whether they are all gone.
func End(list func() []int, grace time.Duration) bool {
	pids := list()
	Signal(pids, syscall.SIGTERM)
	Signal(pids, syscall.SIGCONT) // a stopped process cannot act on SIGTERM

	// Only a parent can wait for a process, so this polls.
	start := time.Now()
	interval := time.Millisecond
	for len(pids) > 0 {
		waited := time.Since(start)
		if waited > grace+killWait {
			return false
		}
		if waited >= grace {
			Signal(pids, syscall.SIGKILL)
		}
		time.Sleep(interval)
		interval = min(2*interval, maxPollInterval)
		pids = list()
	}
	return true
}
