// Package gc sets how much garbage the respawn command makes between collections. It is part of the client.
//
// It is a package of its own that imports next to nothing, so that it is initialised ahead of most others.
package gc

import (
	"os"
	"runtime/debug"
)

// Percent is a value of GOGC.
type Percent int

// The value for each kind of process.
const (
	// Command is for commands that soon end. At the default, collections are a fifth of their start-up.
	Command Percent = 400
	// Server is for the embedded Temporal, which makes much garbage over a small heap.
	Server Percent = 250
	// Worker is Go's default.
	Worker Percent = 100
)

func init() { Set(Command) }

// Set applies a value, unless the user has set GOGC.
func Set(percent Percent) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(int(percent))
	}
}
