package engine

import (
	"context"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// RunCheck runs a check in a sandbox that is running, or attaches to the run with this id.
func (e *Engine) RunCheck(ctx context.Context, order steps.CheckInput) (sandbox.CheckResult, error) {
	guest, err := e.Guest(ctx, order.Record.Current)
	if err != nil {
		return sandbox.CheckResult{}, err
	}
	in := guestapi.CheckInput{ID: order.ID, Command: order.Command.Args, Timeout: order.Command.Timeout}
	result, err := guestapi.Check.Do(ctx, guest, in)
	// A guest is not trusted to have kept short what goes into Temporal's history.
	result.Output = guestapi.CutCheckOutput(result.Output)
	return result, err
}
