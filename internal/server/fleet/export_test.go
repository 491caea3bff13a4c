package fleet

import "github.com/respawn/respawn/internal/server/runtimes"

// NewPoolInMemory returns a pool that the fleets of one process can share.
func NewPoolInMemory() runtimes.Pool { return newSoleWorker() }
