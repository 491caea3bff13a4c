package starter

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Aborted is what an abort found. After [Detach] it has only its ticket.
type Aborted struct {
	Ticket
	// Request is nil if no operation was running.
	Request *sandbox.Queued `json:"aborted"`
	// Stopped is false for a request that was too far on, and ran to its end.
	Stopped bool `json:"stopped"`
	// Notices say how the request ended, and how that left the sandbox.
	Notices []string `json:"notices,omitempty"`
}

// Abort cancels the running or queued request with an id, or for "" the lifecycle operation that is
// running. It returns once that has undone itself.
func (c *Client) Abort(ctx context.Context, name, request string, given ...Option) (Aborted, error) {
	ticket, result, err := c.run(ctx, wire.Request{Op: wire.Abort, Sandbox: name, Target: request}, collect(given))
	return Aborted{Ticket: ticket, Request: result.Aborted, Stopped: result.Undone, Notices: result.Notices}, err
}

// Wake readies a sandbox for [Client.Exec] and the other calls that resume one without a word. It
// returns what the user should be told, such as that changes were lost with a volume. A sandbox whose
// setup fails is no error, since commands are how that is mended.
func (c *Client) Wake(ctx context.Context, name string, given ...Option) (notices []string, _ error) {
	box, err := c.Status(ctx, name)
	if err != nil || box.State == sandbox.Running || box.State == sandbox.Errored {
		return nil, err
	}
	if box.Operation != nil && !slices.Contains([]wire.Op{wire.Tidy, wire.Checkpoint}, wire.Op(box.Operation.Name)) {
		return nil, nil // it may be the setup that a command is to help along
	}
	outcome, err := c.Resume(ctx, name, append(slices.Clip(given), Brief())...)
	if err != nil && ctx.Err() == nil {
		if box, statusErr := c.Status(ctx, name); statusErr == nil && box.State == sandbox.Errored {
			return []string{err.Error()}, nil
		}
	}
	return outcome.Notices, err
}

// Commands returns the slash commands of a conversation's agent. There are none until that agent
// has run in the sandbox's present container.
func (c *Client) Commands(ctx context.Context, ref sandbox.Ref) ([]sandbox.Command, error) {
	return get[[]sandbox.Command](ctx, c, conversationPath(ref)+"/commands", nil)
}
