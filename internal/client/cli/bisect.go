package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) bisect() *cobra.Command {
	command := &cobra.Command{
		Use:   "bisect CONV -- CMD...",
		Short: "Find the first turn after which a command fails",
		Long: "Search a conversation's turns, each in a throwaway sandbox with setup run. As for git bisect run,\n" +
			"exit code 0 is good, 125 skips the turn, any other up to 127 is bad, and a higher one ends the\n" +
			"search. It calls no model, and exits 1 if it can name no turn. Ctrl-C cancels it.",
		Example:           "  respawn bisect web -- npm test\n  respawn bisect web --good 12 -- sh -c 'make && ./smoke'",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: completeArgs(conversationNames),
	}
	explainFlagsOfCommand(command)
	var how starter.Bisecting
	command.Flags().IntVar(&how.Good, "good", 0, "a `turn` after which the command passes (default: the start)")
	bad := command.Flags().Int("bad", 0, "a `turn` after which it fails (default: the last)")
	addCheckTimeoutFlag(command, &how.Timeout)
	op := a.newOperation(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, args []string) error {
		how.Command = args
		if command.Flags().Changed("bad") {
			how.Bad = bad
		}
		ctx, cancelOption := cancelOnInterrupt(ctx)
		found, err := client.Bisect(ctx, ref, how, op.options(cancelOption)...)
		if found.Runs == 0 {
			return report(ctx, op, found, found.Notices, err, func() string { return "" })
		}
		return reportTrial(op, found, found.Notices, found.Failure, func() { op.printBisection(found.Bisection) })
	})
	return command
}

func (a *app) printBisection(found sandbox.Bisection) {
	rows := [][]string{{"AFTER TURN", "EXIT CODE", "VERDICT"}}
	for _, probe := range found.Probes {
		exitCode := "setup failed"
		if probe.ExitCode != nil {
			exitCode = strconv.Itoa(*probe.ExitCode)
		}
		rows = append(rows, []string{strconv.Itoa(probe.Turn), exitCode, string(probe.Verdict)})
	}
	a.printTable(rows)
	a.printCheckOutput("\nAfter the earliest bad turn, it printed:", found.CheckOutput)
	if found.FirstBadTurn == nil {
		return
	}
	a.stdout.Printf("\nTurn %d is the first bad turn.\n", *found.FirstBadTurn)
	a.stdout.Printf("Prompt: %.300s\n", display.SafeLine(found.Prompt))
	a.stdout.Printf("%s", display.Safe(display.DiffStat(found.Files)))
	if found.Rewind != "" {
		a.stdout.Printf("To take it back, with the turns after it: %s\n", display.SafeLine(found.Rewind))
	}
}
