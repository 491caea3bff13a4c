package procs

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// Outlook is what a process does next.
type Outlook int

// These are the outlooks of a process.
const (
	Running Outlook = iota
	Stopping
	Ending
)

// flagExiting is the kernel's PF_EXITING, which a process has while its memory is given back.
const flagExiting = 0x4

// OutlookOf takes a process for stopped or ended from the moment that it is certain to be. [Find] does
// not: a large process that has been killed lives on for a while, and longer on a busy machine.
func OutlookOf(pid int) Outlook {
	// The signals are read before the state, so that one that is acted on meanwhile shows in the state.
	pending := pendingSignals(pid)
	p, err := procfs.NewProc(pid)
	if err != nil {
		return Ending
	}
	stat, err := p.Stat()
	switch {
	case err != nil, stat.State == stateZombie, stat.Flags&flagExiting != 0, pending.has(syscall.SIGKILL):
		return Ending
	case stat.State == stateStopped, pending.has(syscall.SIGSTOP):
		return Stopping
	default:
		return Running
	}
}

// signalSet has a bit for each signal, the lowest for signal 1.
type signalSet uint64

func (s signalSet) has(signal syscall.Signal) bool { return s&(1<<(signal-1)) != 0 }

// pendingSignals returns the signals that a process, or its main thread, has yet to act on.
func pendingSignals(pid int) signalSet {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // a process that has ended has none
	var pending signalSet
	for line := range strings.Lines(string(status)) {
		name, value, _ := strings.Cut(line, ":")
		if name == "ShdPnd" || name == "SigPnd" {
			bits, _ := strconv.ParseUint(strings.TrimSpace(value), 16, 64) // the kernel writes a number there
			pending |= signalSet(bits)
		}
	}
	return pending
}
