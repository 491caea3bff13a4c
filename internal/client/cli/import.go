package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) importSession() *cobra.Command {
	command := &cobra.Command{
		Use:   "import CONV [FILE]",
		Short: "Bring a local Claude Code or Codex session into a sandbox",
		Long: "Make a conversation from a session file of Claude Code or Codex. The agent goes on with its own\n" +
			"memory. The sandbox must exist, and CONV must be new or have no turns. Secrets are masked, and\n" +
			"no login and none of the project's files come along.",
		Example: "  respawn create web --repo .\n  respawn import web --last\n" +
			"  respawn import web/old ~/.claude/projects/-home-me-web/ID.jsonl",
		ValidArgsFunction: completeImport,
	}
	var options starter.ImportOptions
	last := command.Flags().Bool("last", false, "take the session that was used last in this folder")
	agent := command.Flags().String("agent", "", "with --last, look only at the sessions of claude or of codex")
	command.Flags().StringVar(&options.Model, "model", "", "the model (default: the sandbox's, if it has the same agent)")
	op := a.newOperation(command)
	command.Args = cobra.MatchAll(cobra.RangeArgs(1, 2), func(_ *cobra.Command, args []string) error {
		return checkImportSource(len(args) == 2, *last, *agent)
	})
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, files []string) (err error) {
		if *last {
			only := sandbox.Agent{Name: sandbox.AgentName(*agent)}.Canonical()
			options.File, err = starter.LastSession(".", only.Name)
		} else {
			options.File = files[0]
		}
		if err != nil {
			return err
		}
		outcome, err := client.Import(ctx, ref, options, op.options()...)
		return op.reportOutcome(ctx, outcome, err, func() string { return describeImport(ref, *outcome.Made) })
	})
	return command
}

func checkImportSource(hasFile, last bool, agent string) error {
	switch {
	case hasFile && last:
		return errors.New("give a FILE or --last, not both")
	case !hasFile && !last:
		return errors.New("FILE is missing; for this folder's newest session, give --last")
	case hasFile && agent != "":
		return errors.New("--agent goes with --last; a file says itself whose it is")
	}
	return nil
}

func describeImport(ref sandbox.Ref, made sandbox.Conversation) string {
	turns := fmt.Sprintf("%d turns", made.Turns)
	if made.Turns == 1 {
		turns = "1 turn"
	}
	return fmt.Sprintf("%s has %s with %s: %q", ref, turns, made.Agent, made.Title)
}

// completeImport leaves the second argument to the shell, which completes files.
func completeImport(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 1 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return completeArgs(conversationNames)(command, args, typed)
}
