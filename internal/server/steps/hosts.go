package steps

import (
	"time"

	"github.com/respawn/respawn/internal/server/wire"
)

// The activities on hosts.
var (
	// PickHost chooses a host with room, the preferred one if it can.
	PickHost = Activity[string, string]{"PickHost"}
	// CheckHost looks for signs of life from a host that has not taken its work.
	CheckHost = Activity[string, HostLiveness]{"CheckHost"}
	// CloseHost keeps new sandboxes off a host or, with Undo, lets them on again.
	CloseHost = Action[wire.Request]{"CloseHost"}
	// ListHostedSandboxes lists the sandboxes that have volumes on a host, or are about to get a container there.
	ListHostedSandboxes = Activity[string, []HostedSandbox]{"ListTenants"}
	// Request submits a request to its sandbox's entity and waits for the result.
	Request = Activity[wire.Request, wire.Result]{"Request"}
)

// HostedSandbox is a sandbox that has something on a host, or is about to.
type HostedSandbox struct {
	Name string `json:"name"`
	// Live says that the sandbox is running, or is getting a new container.
	Live bool `json:"live,omitempty"`
}

// HostLiveness says whether a host is lost, so that its sandboxes may be resumed elsewhere.
type HostLiveness struct {
	Lost bool `json:"lost"`
	// TimeLeft is how long it is, at the least, until a host that is not lost could become so.
	TimeLeft time.Duration `json:"in"`
	// MaxWait is how long work may wait for the host. By then it is lost, or alive and of no use.
	MaxWait time.Duration `json:"max_wait,omitempty"`
}
