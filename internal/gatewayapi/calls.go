// Package gatewayapi is what workers, guests and a host's gateway agree on. A worker calls the gateway as it does a
// guest, and tells it what each sandbox may reach. A guest passes its sandbox's connections on; see [Greet].
//
// A gateway outlives workers, so a newer worker drives an older one: add calls and fields, and never change what one
// means.
package gatewayapi

import (
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// The calls of a worker.
var (
	// Configure comes before any other call on a connection.
	Configure = guestapi.NewCall[Config, guestapi.None]("/v1/gateway/configure")
	// Admit lets a sandbox through, or changes its rules and secrets. Connections that it no longer allows are closed.
	Admit = guestapi.NewCall[Admission, guestapi.None]("/v1/gateway/admit")
	// Dismiss closes a sandbox's connections, and forgets all about it.
	Dismiss = guestapi.NewCall[Dismissal, guestapi.None]("/v1/gateway/dismiss")
	// List sends the JSON of a list of Admitted.
	List = guestapi.NewStream[guestapi.None]("/v1/gateway/list")
	// Connections sends the JSON of a list of sandbox.Connection, for the sandbox with this id.
	Connections = guestapi.NewStream[string]("/v1/gateway/connections")
)

// Config is how the gateway reaches other hosts, which is as the worker would.
type Config struct {
	// Roots has the authorities that hosts are verified against, in PEM.
	Roots []byte `json:"roots"`
	// These are the worker's variables of the same names.
	HTTPProxy  string `json:"http_proxy"`
	HTTPSProxy string `json:"https_proxy"`
	NoProxy    string `json:"no_proxy"`
}

// Admission is all that the gateway knows of a sandbox.
type Admission struct {
	SandboxID string `json:"sandbox_id"`
	// Sandbox is its name, for the commands in refusals.
	Sandbox string `json:"sandbox"`
	// User is the token whose Grants the admission rests on, if it does.
	User   string         `json:"user"`
	Grants sandbox.Grants `json:"grants"`
	// Revision orders a sandbox's admissions. One that is lower than the one in force is passed over.
	Revision int64    `json:"revision"`
	Identity Identity `json:"identity"`
	// Allow has what the sandbox may ask for. The first rule that matches goes on record.
	Allow []sandbox.HostRule `json:"allow"`
	// Private has the private addresses at which what it asks for may be.
	Private []sandbox.HostRule `json:"private"`
	Secrets []Secret           `json:"secrets"`
}

// Secret is a value that takes the place of its placeholder, on the way to certain hosts.
type Secret struct {
	Name  string             `json:"name"`
	Value string             `json:"value"`
	Hosts []sandbox.HostRule `json:"hosts"`
}

// Admitted is a sandbox that a gateway lets through.
type Admitted struct {
	SandboxID string         `json:"sandbox_id"`
	User      string         `json:"user"`
	Grants    sandbox.Grants `json:"grants"`
	// LastConnection is the time of the newest one on record.
	LastConnection time.Time `json:"last_connection"`
}

// Dismissal names a sandbox, and says how long ago the worker found that it must go. One that has been admitted since
// then stays.
type Dismissal struct {
	SandboxID string        `json:"sandbox_id"`
	Ago       time.Duration `json:"ago"`
}
