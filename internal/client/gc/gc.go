// Package gc sets how much garbage the process makes between collections. It imports next to
// nothing, so that it is initialised ahead of most packages.
package gc

import (
	"os"
	"runtime/debug"
)

// Pace is a value of GOGC.
type Pace int

// The paces.
const (
	// Command is for commands that soon end. At the default, collections are a fifth of their start-up.
	Command Pace = 400
	// Server is for the embedded Temporal, which makes much garbage over a small heap.
	Server Pace = 250
	// Worker is Go's default.
	Worker Pace = 100
)

func init() { Set(Command) }

// Set sets the pace, unless the user has.
func Set(pace Pace) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(int(pace))
	}
}
