package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) prompt() *cobra.Command {
	command := &cobra.Command{
		Use:   "prompt CONV TEXT",
		Short: "Run one turn",
		Long: "Send a prompt and stream the reply. A sandbox that is not running is resumed first.\n" +
			"With - as the text, it is read from standard input. Ctrl-C cancels the turn.",
		Example: "  respawn prompt web \"Why does the build fail?\"\n" +
			"  git diff | respawn prompt web/review -",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: completeArgs(conversationNames),
	}
	op := a.newOperation(command)
	op.progress.HideRoutineSteps = true
	thoughts := command.Flags().Bool("thoughts", false, "show the agent's reasoning")
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, words []string) error {
		text, err := readMessage(words)
		if err != nil {
			return err
		}
		printer := &display.EventPrinter{Messages: a.stdout, Activity: a.stderr, ShowThoughts: *thoughts}
		return op.runTurn(ctx, client, ref, text, printer)
	})
	return command
}

func (op *operation) runTurn(
	ctx context.Context, client *starter.Client, ref sandbox.Ref, text string, printer *display.EventPrinter,
) error {
	// Ctrl-C cancels the turn and not the wait for it, so that the turn is reported as it was recorded.
	waitCtx := context.WithoutCancel(ctx)
	options := op.options(starter.Observe(op.turnObserver(printer)), starter.CancelOn(ctx.Done()))
	reply, err := client.Prompt(waitCtx, ref, text, options...)
	printer.EndLine()
	if reply.Turn.Turn == 0 { // The prompt was detached, or it failed before it reached the agent.
		return report(waitCtx, op, reply, reply.Notices, err, func() string { return "" })
	}
	_ = op.endProgress(waitCtx, reply.Notices, nil) // Given no error, it returns none.
	footer := fmt.Sprintf("Turn %d of %s, memory %s", reply.Turn.Turn, ref, reply.Memory)
	op.stderr.Printf("%s\n", op.stderr.Paint(display.Dim, footer))
	return op.showReply(reply, err)
}

// turnObserver shows a turn's progress and, without --json, its events.
func (op *operation) turnObserver(printer *display.EventPrinter) starter.Observer {
	observer := op.progress.Observer()
	if op.json {
		return observer
	}
	observer.Event = func(event sandbox.Event) {
		op.progress.Clear()
		printer.Show(event)
	}
	showStep := observer.Step
	observer.Step = func(step starter.Step) {
		// On a terminal, a step would be drawn into the line that the agent is writing.
		if op.stderr.IsTerminal() && printer.MidLine() {
			return
		}
		showStep(step)
	}
	return observer
}

// promptResult is what prompt prints with --json. A turn that did not end well has both a reply and an error.
type promptResult struct {
	starter.Reply
	Failure *sandbox.Error `json:"error,omitempty"`
}

// showReply prints a turn's error itself, because [Main] would print that in place of the reply.
func (op *operation) showReply(reply starter.Reply, turnErr error) error {
	if turnErr == nil {
		return showOnlyAsJSON(op.app, promptResult{Reply: reply})
	}
	op.printError(turnErr)
	if err := showOnlyAsJSON(op.app, promptResult{Reply: reply, Failure: sandbox.Public(turnErr)}); err != nil {
		return err
	}
	return exitStatus(exitCode(turnErr))
}
