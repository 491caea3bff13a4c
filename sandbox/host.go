package sandbox

import "time"

// Host is a machine with a worker and an engine.
type Host struct {
	Name    string    `json:"name"`
	State   HostState `json:"state"`
	Running int       `json:"running"`
	// MaxRunning is 0 for no limit.
	MaxRunning int       `json:"max_running"`
	SeenAt     time.Time `json:"seen_at"`
}

// HostState says whether a host takes sandboxes.
type HostState string

// The states of a host.
const (
	HostUp       HostState = "up"
	HostDraining HostState = "draining" // it takes no new sandboxes
	HostDown     HostState = "down"     // its sandboxes wait for it
	HostLost     HostState = "lost"     // its sandboxes resume elsewhere
)

// Check is the outcome of one of a worker's checks of what it needs.
type Check struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Detail says what was found or, for a check that failed, what to do.
	Detail string `json:"detail"`
}
