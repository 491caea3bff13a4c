package starter

import (
	"cmp"
	"context"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// Bisecting is a command, and the turns to try it after.
type Bisecting struct {
	// Command runs in the project folder, with no shell. Its exit code means what it does to git bisect run.
	Command []string
	// Timeout is for each run, and by default ten minutes.
	Timeout sandbox.Duration
	// Good is a turn after which the command passes, or 0 for the start. Bad is one after which it fails, or nil for
	// the last.
	Good int
	Bad  *int
}

// Bisected is what came of a bisect. After [Detach] it has only its ticket.
type Bisected struct {
	Ticket
	sandbox.Bisection
	Notices []string `json:"notices,omitempty"`
	// Failure is the error of a bisect that has run to its end, and can name no turn.
	Failure *sandbox.Error `json:"error,omitempty"`
}

// Bisect finds the first turn after which a command fails. It calls no model, and leaves the conversation's own
// sandbox alone.
func (c *Client) Bisect(ctx context.Context, ref sandbox.Ref, how Bisecting, given ...Option) (Bisected, error) {
	if err := api.CheckCommand(how.Command...); err != nil {
		return Bisected{}, err
	}
	op := onConversation(ref, "/bisect")
	op.body = api.BisectInputBody(how)
	op.isTrial = true
	bisected, ticket, err := runOn[Bisected](ctx, c, op, collect(given))
	bisected.Ticket = cmp.Or(bisected.Ticket, ticket)
	return bisected, orFailure(err, bisected.Failure)
}
