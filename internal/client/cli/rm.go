package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

const removeSandboxWarning = "Sandbox %q will be removed with its files, checkpoints and conversations. " +
	"This cannot be undone."

func (a *app) rm() *cobra.Command {
	command := &cobra.Command{
		Use:   "rm BOX[/NAME]...",
		Short: "Remove sandboxes, or conversations",
		Long: "Remove a sandbox with all that is stored of it, without waiting for what it is doing.\n" +
			"Or remove one conversation; a sandbox goes with its last. For several, it asks once.",
		Example:           "  respawn rm web/idea\n  respawn rm web api --yes\n  respawn rm --label team=web",
		Args:              namesOrLabel,
		ValidArgsFunction: completeEach(conversationNames),
	}
	op := a.newOperation(command)
	op.addYesFlag(command)
	labels := addLabelFlag(command)
	onOne := withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		ref, err := sandbox.ParseRef(args[0])
		if err != nil {
			return err
		}
		if strings.Contains(args[0], "/") {
			return op.removeConversation(ctx, client, ref)
		}
		return op.removeSandbox(ctx, client, ref.Sandbox)
	})
	onSeveral := withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		targets, err := op.findTargets(ctx, client, args, *labels, func(sandbox.Sandbox) bool { return false })
		if err != nil {
			return err
		}
		return op.removeAll(ctx, client, targets)
	})
	command.RunE = oneOrSeveral(onOne, onSeveral)
	return command
}

func (op *operation) removeSandbox(ctx context.Context, client *starter.Client, name string) error {
	if err := op.confirmLoss(ctx, client, name, fmt.Sprintf(removeSandboxWarning, name)); err != nil {
		return err
	}
	outcome, err := client.Remove(ctx, name, op.options()...)
	return op.reportState(ctx, outcome, err)
}

func (op *operation) removeConversation(ctx context.Context, client *starter.Client, ref sandbox.Ref) error {
	sandboxMayGo, err := op.confirmRemovingConversation(ctx, client, ref)
	if err != nil {
		return err
	}
	op.force = sandboxMayGo
	outcome, err := client.RemoveConversation(ctx, ref, op.options()...)
	return op.reportOutcome(ctx, outcome, err, func() string { return describeRemoved(ref, outcome) })
}

func describeRemoved(ref sandbox.Ref, outcome starter.Outcome) string {
	if outcome.State == sandbox.Removed {
		return ref.String() + " is removed, and with it its sandbox"
	}
	return ref.String() + " is removed"
}

// confirmRemovingConversation asks the user, and reports whether they agreed to lose the sandbox too, as happens when
// the conversation is its last.
func (op *operation) confirmRemovingConversation(
	ctx context.Context, client *starter.Client, ref sandbox.Ref,
) (sandboxMayGo bool, err error) {
	box, err := sandboxOfConversation(ctx, client, ref)
	switch {
	case err != nil && op.yes:
		return true, nil // The request may be a repeat of one that has removed it.
	case err != nil:
		return false, err
	case len(box.Conversations) == 1:
		warning := fmt.Sprintf("%s is the last conversation. "+removeSandboxWarning, ref, ref.Sandbox)
		return true, op.confirmLoss(ctx, client, ref.Sandbox, warning)
	}
	warning := fmt.Sprintf("Conversation %s will be removed. This cannot be undone.", ref)
	return op.yes, op.confirm(ctx, client, ref.Sandbox, warning)
}

// sandboxOfConversation returns the sandbox of a conversation, or an error if either does not exist.
func sandboxOfConversation(ctx context.Context, client *starter.Client, ref sandbox.Ref) (sandbox.Sandbox, error) {
	box, err := client.Status(ctx, ref.Sandbox)
	if err != nil {
		return sandbox.Sandbox{}, err
	}
	if _, exists := box.Conversation(ref.Name()); !exists {
		return sandbox.Sandbox{}, sandbox.CodeNotFound.Errorf(
			"there is no conversation %q; see: respawn status %s", ref, ref.Sandbox)
	}
	return box, nil
}
