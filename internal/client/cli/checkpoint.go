package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) checkpoint() *cobra.Command {
	command := onSandbox("checkpoint", "Store a sandbox's workspace now", "Store a sandbox's workspace now. Nothing that is running is disturbed.")
	o := a.operation(command)
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		outcome, err := client.Checkpoint(ctx, args[0], o.options()...)
		return o.reportAs(ctx, outcome, err, func() string {
			return fmt.Sprintf("checkpoint %s added %s", outcome.Checkpoint.ID, sandbox.Size(outcome.Checkpoint.Bytes))
		})
	})
	return command
}

func (a *app) checkpoints() *cobra.Command {
	command := onSandbox("checkpoints", "List a sandbox's checkpoints", "List a sandbox's checkpoints, oldest first, with what each added to the bucket.")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		all, err := client.Checkpoints(ctx, args[0])
		if err != nil {
			return err
		}
		return show(a, all, func() {
			rows := [][]string{{"ID", "TAKEN", "CAUSE", "ADDED"}}
			for _, c := range all {
				cause := string(c.Cause)
				if c.Turn > 0 {
					cause = fmt.Sprintf("turn %d of %s", c.Turn, c.Conversation)
				}
				if c.Inexact {
					cause += " (inexact)"
				}
				rows = append(rows, []string{c.ID, c.CreatedAt.Local().Format(time.DateTime), cmp.Or(cause, "(damaged)"), sandbox.Size(c.Bytes).String()})
			}
			a.table(rows)
		})
	})
	return command
}

func (a *app) restore() *cobra.Command {
	command := onSandbox("restore", "Put a sandbox's workspace back as it was",
		"Put the workspace back as it was at a checkpoint, and run setup.sh. A checkpoint is taken first,\nso this can be undone in turn. Conversations keep all their turns.")
	command.Use, command.Example = "restore BOX --checkpoint ID", "  respawn checkpoints web\n  respawn restore web --checkpoint hnx3k2p9q4"
	id := command.Flags().String("checkpoint", "", "the checkpoint's `id`")
	_ = command.MarkFlagRequired("checkpoint")                                // the flag exists
	_ = command.RegisterFlagCompletionFunc("checkpoint", completeCheckpoints) // the same
	o := a.operation(command).forcible(command).asking(command)
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		loss := fmt.Sprintf("Sandbox %q will lose its processes, and the changes to its files since checkpoint %s, which a new checkpoint keeps.", args[0], *id)
		if err := o.confirm(ctx, client, args[0], loss); err != nil {
			return err
		}
		outcome, err := client.Restore(ctx, args[0], *id, o.options()...)
		outcome.Notices = append(outcome.Notices, wayBack(outcome)...)
		return o.report(ctx, outcome, err)
	})
	return command
}

func (a *app) diff() *cobra.Command {
	command := &cobra.Command{
		Use: "diff CONV", Short: "Show what a turn changed",
		Long:    "Show what a turn changed in the project folder, as a patch that git apply takes. It reads\ncheckpoints, so the sandbox need not be running.",
		Example: "  respawn diff web --turn 3",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeFirst(conversationNames),
	}
	var options starter.DiffOptions
	command.Flags().IntVar(&options.Turn, "turn", 0, "the turn (default: the last)")
	command.Flags().BoolVar(&options.All, "all", false, "show the files that git ignores too")
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		return a.showText("diff", false, func(w io.Writer) error { return client.Diff(ctx, w, ref, options) })
	})
	return command
}
