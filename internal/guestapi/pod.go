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

// These are for the chart's pods, which run the workers' image.
const (
	// ImageGuest is the guest program there.
	ImageGuest = "respawn-guest"
	// PodGatewaySocket is where the gateway answers workers.
	PodGatewaySocket = "/run/respawn/gateway.sock"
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
	// PodDialGateway joins its standard input and output to [PodGatewaySocket].
	PodDialGateway PodCommand = "dial-gateway"
	// PodRequireConfinement is [PodAwaitConfinement] as an init container: it fails where that prints another answer than
	// [PodDone], and the pod's other containers then never run.
	PodRequireConfinement PodCommand = "require-confinement"
	// PodRequireIsolation is [PodAwaitIsolation] as an init container, which fails unless the pod is cut off.
	PodRequireIsolation PodCommand = "require-isolation"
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
	// PodAwaitIsolation waits until the pod cannot reach the cluster. Its argument is how long a policy gets to take
	// hold. It may print [PodNotIsolated].
	PodAwaitIsolation PodCommand = "await-isolation"
	// PodAwaitConfinement waits until the pod reaches the gateway's proxy, and neither its probe port nor the cluster.
	// Its arguments are those two addresses, and how long a policy gets to take hold. It may print [PodNotIsolated] or
	// [PodNoGateway].
	PodAwaitConfinement PodCommand = "await-confinement"
)

// These are the answers of the commands that end.
const (
	PodDone        = "done"
	PodNotIsolated = "not isolated"
	PodNoGateway   = "no gateway"
)

// Every command that a worker runs writes PodHeartbeat to its standard error at once, and then at each interval. A
// stream to a node that has died stays open, so only silence shows that it is of no use.
const (
	PodHeartbeat         = "\x00"
	PodHeartbeatInterval = 2 * time.Second
)
