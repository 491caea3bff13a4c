package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) rewind() *cobra.Command {
	command := &cobra.Command{
		Use:   "rewind CONV",
		Short: "Take back the last turn, in the files and in the agent's memory",
		Long: "Take a conversation and its sandbox's files back by one turn, or to the end of --to. That ends the\n" +
			"sandbox's processes and runs setup.sh. The dropped turns stay as a fork, and the command prints how\n" +
			"to return to them. It asks first if it would undo another conversation's work too, or if prompts are queued.",
		Example:           "  respawn rewind web\n  respawn rewind web --to 3\n  respawn rewind web/docs --keep-files",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeArgs(conversationNames),
	}
	var how starter.Rewinding
	to := command.Flags().Int("to", 0, "the last `turn` to keep, or 0 for none (default: the one before the last)")
	command.Flags().BoolVar(&how.KeepFiles, "keep-files", false, "rewind the memory alone, and leave files and processes")
	op := a.newOperation(command)
	op.addForceFlag(command)
	op.addYesFlag(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		if command.Flags().Changed("to") {
			how.To = to
		}
		if err := op.confirmRewind(ctx, client, ref, how); err != nil {
			return err
		}
		outcome, err := client.Rewind(ctx, ref, how, op.options()...)
		return op.reportOutcome(ctx, outcome, err, func() string {
			return fmt.Sprintf("%s is rewound; %s", ref, describeMemory(outcome.Made))
		})
	})
	return command
}

// confirmRewind asks only if the rewind would undo another conversation's work, or if prompts are queued.
func (op *operation) confirmRewind(
	ctx context.Context, client *starter.Client, ref sandbox.Ref, how starter.Rewinding,
) error {
	if op.yes || op.isRepeat(ctx, client, ref.Sandbox) {
		return nil
	}
	plan, err := client.PlanRewind(ctx, ref, how)
	if err != nil {
		return err
	}
	box, err := client.Status(ctx, ref.Sandbox)
	if err != nil {
		return err
	}
	if question := plan.Question(box, ref.Name()); question != "" {
		return op.askToGoAhead(ctx, question)
	}
	return nil
}

// isRepeat reports whether the request has begun before. A plan made now would then be that of one more rewind.
func (op *operation) isRepeat(ctx context.Context, client *starter.Client, name string) bool {
	if op.requestID == "" {
		return false
	}
	_, err := client.Operation(ctx, name, op.requestID)
	return err == nil
}
