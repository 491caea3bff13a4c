package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) pause() *cobra.Command {
	command := sandboxCommand("pause", "Freeze a sandbox's processes",
		"Freeze a sandbox's processes, a live turn among them. A prompt or resume thaws them.")
	op := a.newOperation(command)
	command.RunE = op.runLifecycle((*starter.Client).Pause)
	return command
}

func (a *app) stop() *cobra.Command {
	command := sandboxesCommand("stop", "End a sandbox's processes and keep its files",
		"End a sandbox's processes, and return once its container is down. Its files and packages stay.")
	op := a.newOperation(command)
	command.RunE = op.runOnEach(addLabelFlag(command), (*starter.Client).Stop)
	return command
}

func (a *app) resume() *cobra.Command {
	command := sandboxCommand("resume", "Get a sandbox running, from the bucket if need be",
		"Do the least that gets a sandbox running: thaw it, start it, or rebuild it from its last\n"+
			"checkpoint and load its conversation.")
	op := a.newOperation(command)
	command.RunE = op.runLifecycle((*starter.Client).Resume)
	return command
}

func (a *app) restart() *cobra.Command {
	command := sandboxCommand("restart", "Stop a sandbox, start it on its newest settings and run setup",
		"Stop a sandbox, start it with its newest settings and secrets, and run setup.sh. Files and\n"+
			"packages stay. If it does not come up, it goes back to the settings that last worked.")
	op := a.newOperation(command)
	command.RunE = op.runLifecycle((*starter.Client).Restart)
	return command
}

func (a *app) recycle() *cobra.Command {
	command := sandboxesCommand("recycle", "Remove a sandbox's container and volumes, to resume it later",
		"Checkpoint a sandbox and remove its container and volumes. A prompt or resume brings it back\n"+
			"with its files and conversations; install.sh and setup.sh bring back its packages.")
	op := a.newOperation(command)
	op.addForceFlag(command)
	command.RunE = op.runOnEach(addLabelFlag(command), (*starter.Client).Recycle)
	return command
}

func (a *app) archive() *cobra.Command {
	command := sandboxCommand("archive", "Recycle a sandbox for good",
		"Recycle a sandbox for good. It can still be read, copied from and forked.")
	op := a.newOperation(command)
	op.addYesFlag(command)
	op.addForceFlag(command)
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		name := args[0]
		warning := fmt.Sprintf("Sandbox %q will lose its processes and packages, "+
			"and can never be resumed, only read and forked.", name)
		if err := op.confirmLoss(ctx, client, name, warning); err != nil {
			return err
		}
		outcome, err := client.Archive(ctx, name, op.options()...)
		return op.reportState(ctx, outcome, err)
	})
	return command
}

// lifecycleMethod is a method of the client that takes a sandbox's name, such as (*starter.Client).Pause.
type lifecycleMethod func(*starter.Client, context.Context, string, ...starter.Option) (starter.Outcome, error)

// runLifecycle returns a RunE that calls method on the sandbox that is named, and reports its state.
func (op *operation) runLifecycle(method lifecycleMethod) runFunc {
	return withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		outcome, err := method(client, ctx, args[0], op.options()...)
		return op.reportState(ctx, outcome, err)
	})
}

// runOnEach is [operation.runLifecycle] for a command that takes several sandboxes.
func (op *operation) runOnEach(labels *[]string, method lifecycleMethod) runFunc {
	onSeveral := withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		targets, err := op.findTargets(ctx, client, args, *labels, isArchived)
		if err != nil {
			return err
		}
		return op.runOnAll(ctx, targets, func(t target, options []starter.Option) (starter.Outcome, error) {
			return method(client, ctx, t.Sandbox, options...)
		})
	})
	return oneOrSeveral(op.runLifecycle(method), onSeveral)
}

// isArchived picks the sandboxes that a label passes over, since they have nothing left to stop or to recycle.
func isArchived(box sandbox.Sandbox) bool { return box.State == sandbox.Archived }
