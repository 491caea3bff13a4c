package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) rm() *cobra.Command {
	command := &cobra.Command{
		Use: "rm BOX[/NAME]", Short: "Remove a sandbox, or one of its conversations",
		Long:    "Remove a sandbox with all that is stored of it, without waiting for what it is doing.\nOr remove one conversation; a sandbox goes with its last.",
		Example: "  respawn rm web/idea\n  respawn rm web --yes",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeFirst(conversationNames),
	}
	o := a.operation(command).asking(command)
	const everything = "Sandbox %q will be removed with its files, checkpoints and conversations. This cannot be undone."
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		ref, err := sandbox.ParseRef(args[0])
		if err != nil {
			return err
		}
		if !strings.Contains(args[0], "/") {
			if err := o.confirm(ctx, client, ref.Sandbox, fmt.Sprintf(everything, ref.Sandbox)); err != nil {
				return err
			}
			outcome, err := client.Remove(ctx, ref.Sandbox, o.options()...)
			return o.report(ctx, outcome, err)
		}
		loss := fmt.Sprintf("Conversation %s will be removed. This cannot be undone.", ref)
		if o.force = o.yes; !o.yes {
			box, err := lookUp(ctx, client, ref)
			if err != nil {
				return err
			}
			if o.force = len(box.Conversations) == 1; o.force {
				loss = fmt.Sprintf("%s is the last conversation. "+everything, ref, ref.Sandbox)
			}
		}
		if err := o.confirm(ctx, client, ref.Sandbox, loss); err != nil {
			return err
		}
		outcome, err := client.RemoveConversation(ctx, ref, o.options()...)
		return o.reportAs(ctx, outcome, err, func() string {
			if outcome.State == sandbox.Removed {
				return ref.String() + " is removed, and with it its sandbox"
			}
			return ref.String() + " is removed"
		})
	})
	return command
}

// lookUp returns the sandbox of a conversation that exists.
func lookUp(ctx context.Context, client *starter.Client, ref sandbox.Ref) (sandbox.Sandbox, error) {
	box, err := client.Status(ctx, ref.Sandbox)
	if _, exists := box.Conversation(ref.Name()); err == nil && !exists {
		err = sandbox.CodeNotFound.Errorf("there is no conversation %q; see: respawn status %s", ref, ref.Sandbox)
	}
	return box, err
}
