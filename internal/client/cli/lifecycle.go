package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/starter"
)

type lifecycleMethod func(*starter.Client, context.Context, string, ...starter.Option) (starter.Outcome, error)

// onSandbox returns a command that takes one sandbox.
func onSandbox(name, short, long string) *cobra.Command {
	return &cobra.Command{
		Use: name + " BOX", Short: short, Long: long, Example: "  respawn " + name + " web",
		Args: cobra.MatchAll(cobra.ExactArgs(1), noConversation), ValidArgsFunction: completeFirst(sandboxNames),
	}
}

// simple is a command that runs one operation, after asking if loss says that something would be lost.
func (a *app) simple(command *cobra.Command, method lifecycleMethod, loss string) *operation {
	o := a.operation(command)
	if loss != "" {
		o.asking(command)
	}
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		if loss != "" {
			if err := o.confirm(ctx, client, args[0], fmt.Sprintf(loss, args[0])); err != nil {
				return err
			}
		}
		outcome, err := method(client, ctx, args[0], o.options()...)
		return o.report(ctx, outcome, err)
	})
	return o
}

func (a *app) lifecycle() []*cobra.Command {
	pause := onSandbox("pause", "Freeze a sandbox's processes", "Freeze a sandbox's processes, a live turn among them. A prompt or resume thaws them.")
	stop := onSandbox("stop", "End a sandbox's processes and keep its files",
		"End a sandbox's processes, and return once its container is down. Its files and packages stay.")
	resume := onSandbox("resume", "Get a sandbox running, from the bucket if need be",
		"Do the least that gets a sandbox running: thaw it, start it, or rebuild it from its last\ncheckpoint and load its conversation.")
	restart := onSandbox("restart", "Stop a sandbox, start it on its newest settings and run setup",
		"Stop a sandbox, start it with its newest settings and secrets, and run setup.sh. Files and\npackages stay. If it does not come up, it goes back to the settings that last worked.")
	recycle := onSandbox("recycle", "Remove a sandbox's container and volumes, to resume it later",
		"Checkpoint a sandbox and remove its container and volumes. A prompt or resume brings it back\nwith its files and conversations; setup.sh installs its packages again.")
	archive := onSandbox("archive", "Recycle a sandbox for good", "Recycle a sandbox for good. It can still be read, copied from and forked.")
	a.simple(pause, (*starter.Client).Pause, "")
	a.simple(stop, (*starter.Client).Stop, "")
	a.simple(resume, (*starter.Client).Resume, "")
	a.simple(restart, (*starter.Client).Restart, "")
	a.simple(recycle, (*starter.Client).Recycle, "").forcible(recycle)
	a.simple(archive, (*starter.Client).Archive, "Sandbox %q will lose its processes and packages, and can never be resumed, only read and forked.").forcible(archive)
	return []*cobra.Command{pause, stop, resume, restart, a.reset(), recycle, archive}
}
