package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) try() *cobra.Command {
	command := &cobra.Command{
		Use:   "try CONV TEXT",
		Short: "Give a prompt to several forks at once, and rank them",
		Long: "Fork a conversation into sandboxes such as BOX-try1, with its files and memory, and give each the\n" +
			"prompt. Those that pass come first, and then the smaller change. They stay, stopped, until you\n" +
			"adopt one. It exits 1 if none passes. Ctrl-C cancels it, and removes the attempts.",
		Example: "  respawn try web \"Fix the flaky test\" -n 4 --check 'npm test'\n" +
			"  respawn try web \"Speed up the build\" --agent claude,codex --check make --retries 2 --keep-best",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: completeArgs(conversationNames),
	}
	var how starter.Trying
	flags := command.Flags()
	flags.SortFlags = false
	flags.IntVarP(&how.Attempts, "attempts", "n", 0,
		"make `N` attempts, at most 16 (default: one for each of several agents or models, or 3)")
	agents := flags.StringSlice("agent", nil, "the `agents` to deal round (default: the conversation's)")
	completeAgentFlag(command)
	flags.StringSliceVar(&how.Models, "model", nil, "the `models` to deal round")
	addCheckingFlags(command, &how.Checking)
	flags.BoolVar(&how.KeepBest, "keep-best", false, "adopt the best attempt, if it has passed")
	op := a.newOperation(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, words []string) error {
		if flags.Changed("attempts") && how.Attempts == 0 {
			return sandbox.CodeInvalid.Errorf("a try makes 1 to %d attempts, and not 0", sandbox.MaxAttempts)
		}
		if err := refuseEmptyCheck(command, how.Checking); err != nil {
			return err
		}
		for _, name := range *agents {
			how.Agents = append(how.Agents, sandbox.Agent{Name: sandbox.AgentName(strings.TrimSpace(name))})
		}
		for i, model := range how.Models {
			how.Models[i] = strings.TrimSpace(model)
		}
		text, err := readMessage(words)
		if err != nil {
			return err
		}
		return op.try(ctx, client, ref, text, how)
	})
	return command
}

func (op *operation) try(
	ctx context.Context, client *starter.Client, ref sandbox.Ref, text string, how starter.Trying,
) error {
	live := &display.LiveAttempts{Screen: op.stderr}
	observer := starter.Observer{Admitted: op.progress.Observer().Admitted, Attempts: live.Show}
	ctx, cancelOption := cancelOnInterrupt(ctx)
	tried, err := client.Try(ctx, ref, text, how, op.options(starter.Observe(observer), cancelOption)...)
	live.Clear()
	if len(tried.Attempts) == 0 {
		return report(ctx, op, tried, tried.Notices, err, func() string { return "" })
	}
	return reportTrial(op, tried, tried.Notices, tried.Failure, func() { op.printTried(ref, tried) })
}

func (op *operation) printTried(ref sandbox.Ref, tried starter.Tried) {
	op.stdout.PrintTable(display.AttemptsTable(tried.Attempts))
	best := tried.Attempts[0]
	if tried.Kept != "" {
		op.stdout.Printf("\n%s has adopted %s, and the attempts are removed\n", ref.Short(), tried.Kept)
		return
	}
	if !best.Passed {
		_, details, _ := strings.Cut(best.Error, "\n")
		op.printCheckOutput("\nFrom "+best.Sandbox+":", details+best.CheckOutput)
	}
	var made []string
	for _, attempt := range tried.Attempts {
		if attempt.Turns > 0 {
			made = append(made, attempt.Sandbox)
		}
	}
	if len(made) > 0 {
		op.stdout.Printf("\nTo see one:   respawn diff %s %s\n", ref.Short(), made[0])
		op.stdout.Printf("To keep it:   respawn adopt %s %s\n", ref.Short(), made[0])
		op.stdout.Printf("To keep none: respawn rm %s\n", strings.Join(made, " "))
	}
}

func (a *app) adopt() *cobra.Command {
	command := &cobra.Command{
		Use:   "adopt CONV WINNER",
		Short: "Keep one attempt of a try, and remove the rest",
		Long: "Make an attempt's files and memory the conversation's own, and remove all the attempts of that try.\n" +
			"That ends the sandbox's processes and runs setup.sh. A rewind takes it back. It refuses, and exits 4,\n" +
			"if the conversation or its files have changed since the try began.",
		Example:           "  respawn adopt web web-try2",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeArgs(conversationNames, attemptNames),
	}
	op := a.newOperation(command)
	command.Flags().BoolVar(&op.force, "force", false, "replace what has changed since the try began")
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, rest []string) error {
		winner, err := sandbox.ParseRef(rest[0])
		if err != nil {
			return err
		}
		outcome, err := client.Adopt(ctx, ref, winner, op.options()...)
		return op.reportOutcome(ctx, outcome, err, func() string {
			return fmt.Sprintf("%s has adopted %s; %s", ref.Short(), winner.Short(), describeMemory(outcome.Made))
		})
	})
	return command
}
