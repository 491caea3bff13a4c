package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// This file has what try, bisect and run share.

func addCheckTimeoutFlag(command *cobra.Command, timeout *sandbox.Duration) {
	command.Flags().Var(textFlag{value: timeout, typeName: "duration"}, "check-timeout",
		"limit each run of the command, which then counts as failed (default 10m)")
}

func addCheckingFlags(command *cobra.Command, how *starter.Checking) {
	command.Flags().StringVar(&how.Check, "check", "", "a shell `command` to run after the turn; exit 0 passes")
	addCheckTimeoutFlag(command, &how.CheckTimeout)
	command.Flags().IntVar(&how.Retries, "retries", 0, "hand a failing check's output back to the agent, up to `N` times")
}

// refuseEmptyCheck keeps a variable that a script has left unset from letting everything pass.
func refuseEmptyCheck(command *cobra.Command, how starter.Checking) error {
	if command.Flags().Changed("check") {
		return api.CheckCommand(how.Check)
	}
	return nil
}

// cancelOnInterrupt has Ctrl-C cancel the request and not the wait for it, so that the command ends once all that the
// request made is removed. A second Ctrl-C ends the program.
func cancelOnInterrupt(ctx context.Context) (context.Context, starter.Option) {
	return context.WithoutCancel(ctx), starter.CancelOn(ctx.Done())
}

// reportTrial ends a request that has a result even if it has failed. It prints the failure itself, because [Main]
// would print that in place of the result.
func reportTrial[T any](op *operation, result T, notices []string, failure *sandbox.Error, printPlain func()) error {
	op.progress.Clear()
	if err := show(op.app, result, printPlain); err != nil {
		return err
	}
	op.stderr.Notices(notices)
	if failure == nil {
		return nil
	}
	op.printError(failure)
	return exitStatus(exitCode(failure))
}

// printCheckOutput quotes the output of a check on standard error, under a title.
func (a *app) printCheckOutput(title, output string) {
	output = strings.TrimRight(display.Safe(output), "\n")
	if output == "" {
		return
	}
	a.stderr.Printf("%s\n", title)
	for line := range strings.SplitSeq(output, "\n") {
		a.stderr.Printf("%s\n", a.stderr.Paint(display.Dim, "  │ "+line))
	}
}
