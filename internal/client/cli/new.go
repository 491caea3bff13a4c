package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) newConversation() *cobra.Command {
	command := &cobra.Command{
		Use:   "new BOX/NAME",
		Short: "Start an empty conversation in a sandbox",
		Long: "Start an empty conversation, with its parent's agent and model. It shares the sandbox's files\n" +
			"and processes, and setup does not run.",
		Example:           "  respawn new web/docs\n  respawn new web/review --agent codex",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeArgs(conversationPrefixes),
	}
	var lineage starter.Lineage
	addAgentFlags(command, &lineage.Agent, &lineage.Model)
	parentFlag := command.Flags().String("parent", "", "the `conversation` that it follows from (default: BOX/main)")
	op := a.newOperation(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		if *parentFlag != "" {
			parent, err := sandbox.ParseRef(*parentFlag)
			if err != nil {
				return err
			}
			lineage.Parent = parent
		}
		outcome, err := client.New(ctx, ref, lineage, op.options()...)
		return op.reportOutcome(ctx, outcome, err, func() string { return ref.String() + " is ready" })
	})
	return command
}
