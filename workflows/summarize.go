package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Summarize has a throwaway fork of a conversation's agent write a summary. The conversation stays as it was.
func Summarize(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		return o.resumingIfNeeded(o.needRunning, o.summarize)
	})
}

func (o *operation) summarize() error {
	in := steps.SourceInput{Origin: wire.Origin{From: o.in.Ref(), At: o.in.Origin.At}, By: o.in.By}
	source, err := get(o.local("Reading the conversation"), steps.LoadSource, in)
	if err != nil {
		return err
	}
	if source.At == 0 {
		return sandbox.CodeInvalid.Errorf("there is no turn to summarize")
	}
	forkID := o.uniqueID().String()
	summary, err := get(o.onHost("Summarizing"), steps.WriteSummary, steps.SummaryInput{Source: source, ID: forkID})
	o.outcome.Turn = source.At
	o.outcome.Summary = summary
	if sandbox.CodeOf(err) != codeHostLost {
		o.discardFork(forkID)
	}
	return err
}

// discardFork runs even after a cancellation. A failure does no harm, since an idle agent ends by itself.
func (o *operation) discardFork(forkID string) {
	discarding := o.onHost("Discarding the throwaway fork").optional()
	discarding.ctx = o.cleanupCtx
	_ = do(discarding, steps.ForgetSession, steps.ItemInput{Record: o.record, ID: forkID})
}
