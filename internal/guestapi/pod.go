package guestapi

import "time"

// A pod cannot be paused, stopped or started. So its first process is the guest program, which does those things to the
// others when a worker runs "respawn-guest pod COMMAND" in it.

// These are paths in a pod.
const (
	// PodGuestDir has the guest program, which a worker sends there.
	PodGuestDir = "/respawn/bin"
	PodGuest    = PodGuestDir + "/respawn-guest"
	// PodRunDir is emptied whenever the guest is halted.
	PodRunDir = "/respawn/run"
	PodSocket = PodRunDir + "/guest.sock"
)

// PodCommand is the first argument of "respawn-guest pod".
type PodCommand string

// These commands run for as long as they are needed.
const (
	// PodInit is the pod's first process. Its arguments are the flags that the guest is started with.
	PodInit PodCommand = "init"
	// PodDial joins its standard input and output to the guest.
	PodDial PodCommand = "dial"
	// PodHelper is a second guest, on its standard input and output. Its arguments are its flags.
	PodHelper PodCommand = "helper"
)

// These commands can be repeated. Each prints [PodDone] once it has had its effect, since a stream that is cut looks
// like a success.
const (
	// PodStart starts the guest, unless that is running.
	PodStart PodCommand = "start"
	// PodHalt ends the guest and every other process.
	PodHalt PodCommand = "halt"
	// PodPause freezes the guest and every other process, and PodThaw undoes that.
	PodPause PodCommand = "pause"
	PodThaw  PodCommand = "thaw"
	// PodAwaitIsolation waits until the pod cannot reach the cluster. If that does not come, it prints [PodNotIsolated].
	PodAwaitIsolation PodCommand = "await-isolation"
)

// These are the answers of the commands that end.
const (
	PodDone        = "done"
	PodNotIsolated = "not isolated"
)

// Every command but [PodInit] writes PodHeartbeat to its standard error at once, and then at each interval. A stream
// to a node that has died stays open, so only silence shows that it is of no use.
const (
	PodHeartbeat         = "\x00"
	PodHeartbeatInterval = 2 * time.Second
)
