package starter

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// Egress returns the connections that a sandbox asked the gateway for, oldest first: the newest 1,000, and before
// those the last of each host, port and outcome. It wakes no sandbox. Trust the hosts no more than the agent.
func (c *Client) Egress(ctx context.Context, name string) ([]sandbox.Connection, error) {
	if err := sandbox.ValidateName(name); err != nil {
		return nil, err
	}
	if err := c.requireGateway(ctx); err != nil {
		return nil, err
	}
	return get[[]sandbox.Connection](ctx, c, api.SandboxPath(name)+"/egress", nil)
}

// FollowEgress calls visit with each connection that [Client.Egress] returns, and then with new ones, within about a
// second. It goes on until ctx ends, the sandbox is removed, or the worker is away for the client's patience.
func (c *Client) FollowEgress(ctx context.Context, name string, visit func(sandbox.Connection) error) error {
	var known []sandbox.Connection
	var lastAnswer time.Time
	for {
		connections, err := c.Egress(ctx, name)
		if err == nil {
			for _, connection := range addedSince(known, connections) {
				if err := visit(connection); err != nil {
					return err
				}
			}
			known = connections
			lastAnswer = time.Now()
		} else if sandbox.CodeOf(err) != sandbox.CodeUnavailable || time.Since(lastAnswer) > c.config.Patience {
			return err
		}
		if err := pace.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// addedSince compares whole records, and not their last times. Two connections may have one time, and a cluster's
// gateways report theirs in no common order.
func addedSince(earlier, later []sandbox.Connection) []sandbox.Connection {
	inUTC := func(connection sandbox.Connection) sandbox.Connection {
		connection.Time = connection.Time.UTC()
		return connection
	}
	unmatched := map[sandbox.Connection]int{}
	for _, connection := range earlier {
		unmatched[inUTC(connection)]++
	}
	var added []sandbox.Connection
	for _, connection := range later {
		if unmatched[inUTC(connection)] == 0 {
			added = append(added, connection)
		} else {
			unmatched[inUTC(connection)]--
		}
	}
	return added
}

// requireGateway refuses a worker of the first release, which is the one that cannot follow.
func (c *Client) requireGateway(ctx context.Context) error {
	worker, err := c.workerInfo(ctx)
	if err == nil && !worker.Follows {
		return sandbox.CodeConflict.Errorf(
			"the worker at %s runs an earlier release of respawn, which has no gateway: upgrade it", c.config.URL)
	}
	return err
}
