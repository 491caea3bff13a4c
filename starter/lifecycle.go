package starter

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Outcome is a sandbox as an operation left it. After [Detach], it is the sandbox as it is now.
type Outcome struct {
	sandbox.Sandbox
	Ticket
	// Seeded says that a volume was filled from the bucket.
	Seeded bool `json:"seeded"`
	// Notices are what the user should be told, such as that the agent's memory is a bootstrap.
	Notices []string `json:"notices,omitempty"`
	// Checkpoint is the one that was asked for, or that was taken before files were destroyed.
	Checkpoint *sandbox.Checkpoint `json:"checkpoint,omitempty"`
	// Made is the conversation that [Client.New] or [Client.Fork] made.
	Made *sandbox.Conversation `json:"conversation,omitempty"`
}

func (c *Client) operate(ctx context.Context, request wire.Request, o options) (Outcome, error) {
	ticket, result, err := c.run(ctx, request, o)
	outcome := Outcome{
		Sandbox: sandbox.Sandbox{Name: request.Sandbox, Volumes: []string{}, Conversations: []sandbox.Conversation{}, Queue: []sandbox.Queued{}},
		Ticket:  ticket, Seeded: result.Seeded, Notices: result.Notices, Checkpoint: result.Checkpoint, Made: result.Made,
	}
	if err != nil {
		return outcome, err
	}
	if result.State != sandbox.Removed && (!o.brief || o.mayRepeat) {
		now, err := patiently(ctx, c, func() (sandbox.Sandbox, error) { return c.Status(ctx, request.Sandbox) })
		absent := sandbox.CodeOf(err) == sandbox.CodeNotFound // it is yet to be made, or has been removed since
		replaced := err == nil && result.SandboxID != "" && result.SandboxID != now.ID
		switch {
		case (absent || replaced) && o.mayRepeat && !o.detach:
			return outcome, sandbox.CodeNotFound.Errorf(
				"request %s was done, and its sandbox %q has since been removed; to do it again, use a new request id", o.id, request.Sandbox)
		case err != nil && !absent:
			return outcome, err
		case err == nil && !o.brief:
			outcome.Sandbox = now
		}
	}
	if result.State != "" && request.Op != wire.Set && (request.Op != wire.RemoveConversation || result.State == sandbox.Removed) {
		outcome.State, outcome.Generation, outcome.ContainerID = result.State, result.Generation, result.ContainerID // a later operation may have begun
	}
	return outcome, nil
}

func (c *Client) simply(ctx context.Context, op wire.Op, name string, given []Option) (Outcome, error) {
	o := collect(given)
	return c.operate(ctx, wire.Request{Op: op, Sandbox: name, Force: o.force, KeepWorkspace: o.keepWorkspace}, o)
}

// Create makes a sandbox and its main conversation. It uploads the spec's local paths.
func (c *Client) Create(ctx context.Context, name string, spec sandbox.Spec, given ...Option) (Outcome, error) {
	return c.change(ctx, wire.Create, name, Change{Spec: spec}, collect(given))
}

// Change is new settings for a sandbox.
type Change struct {
	// Spec's fields that are set take the place of the sandbox's. Its maps and lists are added to.
	Spec sandbox.Spec
	// Replace makes Spec the whole of the settings.
	Replace bool
	// Unset names what goes back to its default, as [sandbox.Spec.Without] takes it.
	Unset []string
}

// Set stores new settings, which the next restart, reset or start applies.
func (c *Client) Set(ctx context.Context, name string, change Change, given ...Option) (Outcome, error) {
	return c.change(ctx, wire.Set, name, change, collect(given))
}

func (c *Client) change(ctx context.Context, op wire.Op, name string, change Change, o options) (Outcome, error) {
	spec := change.Spec.Canonical()
	uploads, notices, err := c.uploadSpec(ctx, name, spec, o)
	if err != nil {
		return Outcome{}, err
	}
	title, err := c.maskTitle(ctx, name, o.title, api.Destination{Spec: &spec})
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := c.operate(ctx, wire.Request{
		Op: op, Sandbox: name, Origin: wire.Origin{Title: title},
		Change: &wire.Change{Spec: spec, Uploads: uploads, Replace: change.Replace, Unset: canonicalFields(change.Unset)},
	}, o)
	outcome.Notices = slices.Concat(notices, outcome.Notices)
	return outcome, err
}

// Pause freezes a sandbox's processes.
func (c *Client) Pause(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.simply(ctx, wire.Pause, name, given)
}

// Stop ends a sandbox's processes and keeps its volumes. It returns once the container is down.
func (c *Client) Stop(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.simply(ctx, wire.Stop, name, given)
}

// Resume does the least that gets a sandbox running, up to rebuilding it from the bucket.
func (c *Client) Resume(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.simply(ctx, wire.Resume, name, given)
}

// Restart stops a sandbox, starts it on its newest settings and runs setup again.
func (c *Client) Restart(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.simply(ctx, wire.Restart, name, given)
}

// Reset moves a sandbox's conversations to a clean container and workspace.
func (c *Client) Reset(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.simply(ctx, wire.Reset, name, given)
}

// Recycle checkpoints a sandbox and removes its container and volumes.
func (c *Client) Recycle(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.simply(ctx, wire.Recycle, name, given)
}

// Archive is [Client.Recycle] with no way back but a fork.
func (c *Client) Archive(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.simply(ctx, wire.Archive, name, given)
}

// Remove leaves nothing of a sandbox. It waits for no other operation.
func (c *Client) Remove(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.simply(ctx, wire.Remove, name, given)
}

// Checkpoint stores the workspace now.
func (c *Client) Checkpoint(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.simply(ctx, wire.Checkpoint, name, given)
}

// Restore puts the workspace back as it was at a checkpoint, after taking one that undoes this.
func (c *Client) Restore(ctx context.Context, name, checkpoint string, given ...Option) (Outcome, error) {
	o := collect(given)
	return c.operate(ctx, wire.Request{Op: wire.Restore, Sandbox: name, Checkpoint: checkpoint, Force: o.force}, o)
}

// Drained is what a drain did.
type Drained struct {
	Ticket
	Notices []string `json:"notices,omitempty"`
}

// Drain closes a host to new sandboxes and moves its own off it.
func (c *Client) Drain(ctx context.Context, host string, given ...Option) (Drained, error) {
	o := collect(given)
	ticket, result, err := c.run(ctx, wire.Request{Op: wire.Drain, Host: host, Force: o.force}, o)
	return Drained{ticket, result.Notices}, err
}

// Undrain opens a host to new sandboxes again.
func (c *Client) Undrain(ctx context.Context, host string, given ...Option) (Drained, error) {
	ticket, result, err := c.run(ctx, wire.Request{Op: wire.Drain, Host: host, Undo: true}, collect(given))
	return Drained{ticket, result.Notices}, err
}
