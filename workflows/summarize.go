package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Summarize has a throwaway fork of a conversation's agent write a summary. The conversation stays as it was.
func Summarize(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return run(ctx, in, func(o *operation) error {
		return o.whileAwake(o.needRunning, o.summarize)
	})
}

func (o *operation) summarize() error {
	source, err := get(o.inline("Reading the conversation"), steps.LoadSource, wire.Origin{From: o.in.Ref(), At: o.in.Origin.At})
	if err != nil {
		return err
	}
	if source.At == 0 {
		return sandbox.CodeInvalid.Errorf("there is no turn to summarize")
	}
	id := o.id().String()
	o.outcome.Turn = source.At
	o.outcome.Summary, err = get(o.onHost("Summarizing"), steps.WriteSummary, steps.SummaryInput{Source: source, ID: id})
	if sandbox.CodeOf(err) != codeHostLost {
		discarding := o.onHost("Discarding the throwaway fork").optional()
		discarding.ctx = o.lasting
		_ = do(discarding, steps.ForgetSession, steps.ItemInput{Record: o.record, ID: id}) // an idle agent ends by itself
	}
	return err
}
