package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) exportSession() *cobra.Command {
	command := &cobra.Command{
		Use:   "export CONV",
		Short: "Take a conversation home to your own Claude Code or Codex",
		Long: "Write a conversation's session where Claude Code or Codex on this machine finds it for this\n" +
			"folder, and print the command that resumes it. It overwrites nothing, and does not wake the\n" +
			"sandbox. To bring the agent's changes to files too, use apply or pull.",
		Example:           "  respawn apply web\n  respawn export web",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeArgs(conversationNames),
	}
	var options starter.ExportOptions
	command.Flags().StringVar(&options.To, "to", "", "write under this `folder`, in place of ~/.claude or ~/.codex")
	_ = command.MarkFlagDirname("to") // It fails only for a flag that does not exist.
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		if strings.HasSuffix(options.To, ".jsonl") {
			return sandbox.CodeInvalid.Errorf("--to is the folder to write under, in place of ~/.claude or ~/.codex, "+
				"and %q looks like a file; the session's file gets the name that its agent looks for", options.To)
		}
		exported, err := client.Export(ctx, ref, options)
		if err != nil {
			return err
		}
		a.stderr.Notices(exported.Notices)
		return show(a, exported, func() {
			what := "wrote"
			if exported.Existed {
				what = "already exported to"
			}
			a.stderr.Printf("%s %s\nto go on, run this here:\n", what, display.SafeLine(exported.File))
			a.stdout.Printf("%s\n", display.SafeLine(exported.Command))
		})
	})
	return command
}
