package starter

import (
	"context"
	"io"
	"net/url"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// Status returns a sandbox as its host shows it to be.
func (c *Client) Status(ctx context.Context, name string) (sandbox.Sandbox, error) {
	if err := sandbox.ValidateName(name); err != nil {
		return sandbox.Sandbox{}, err
	}
	return get[sandbox.Sandbox](ctx, c, api.SandboxPath(name)+"/status", nil)
}

// List returns, by name, the sandboxes that have all of the labels.
func (c *Client) List(ctx context.Context, labels map[string]string) ([]sandbox.Sandbox, error) {
	query := url.Values{}
	for key, value := range labels {
		query.Add("label", key+"="+value)
	}
	return get[[]sandbox.Sandbox](ctx, c, "/status", query)
}

// SetupLog writes the output of setup.sh in the last operation that ran it, following a run that is live.
func (c *Client) SetupLog(ctx context.Context, w io.Writer, name string) error {
	return c.download(ctx, w, api.SandboxPath(name)+"/setup-log", nil)
}

// Checkpoints returns a sandbox's checkpoints, oldest first.
func (c *Client) Checkpoints(ctx context.Context, name string) ([]sandbox.Checkpoint, error) {
	return get[[]sandbox.Checkpoint](ctx, c, api.SandboxPath(name)+"/checkpoints", nil)
}

// Hosts returns every host that has had a worker.
func (c *Client) Hosts(ctx context.Context) ([]sandbox.Host, error) {
	return get[[]sandbox.Host](ctx, c, "/hosts", nil)
}

// DiskUsage returns the bucket's bytes by sandbox, and the cached installs. It lists the whole bucket.
func (c *Client) DiskUsage(ctx context.Context) (sandbox.DiskUsage, error) {
	return get[sandbox.DiskUsage](ctx, c, "/df", nil)
}

// Checks has the worker check its engine, Temporal, the bucket and the guest.
func (c *Client) Checks(ctx context.Context) ([]sandbox.Check, error) {
	return get[[]sandbox.Check](ctx, c, "/checks", nil)
}

// Commands returns the slash commands of a conversation's agent. There are none until that agent
// has run in the sandbox's present container.
func (c *Client) Commands(ctx context.Context, ref sandbox.Ref) ([]sandbox.Command, error) {
	return get[[]sandbox.Command](ctx, c, conversationPath(ref)+"/commands", nil)
}

// Operation returns how far a request to a sandbox has come. One that still waits behind others is not found.
func (c *Client) Operation(ctx context.Context, name, requestID string) (Operation, error) {
	// A request id may be "." or "..", which a path must not have as they are.
	escaped := strings.ReplaceAll(url.PathEscape(requestID), ".", "%2E")
	return get[Operation](ctx, c, api.SandboxPath(name)+"/operations/"+escaped, nil)
}
