package cli

import (
	"context"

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
			"With - as the text, it is read from standard input. Ctrl-C cancels the turn.\n\n" +
			"--file adds an image (PNG, JPEG, GIF or WebP) or a text file. A prompt takes 20 files: images of\n" +
			"3.75 MiB each and 12 MiB together, and 512 KiB of text files.",
		Example: "  respawn prompt web \"Why does the build fail?\"\n" +
			"  respawn prompt web \"Why is the menu cut off?\" --file shot.png --file console.log\n" +
			"  git diff | respawn prompt web/review -",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: completeArgs(conversationNames),
	}
	op := a.newOperation(command)
	thoughts := command.Flags().Bool("thoughts", false, "show the agent's reasoning")
	paths := command.Flags().StringArray("file", nil, "send the image or text file at `PATH` too; may be repeated")
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, words []string) error {
		files, err := readPromptFiles(*paths)
		if err != nil {
			return err
		}
		if len(files) > 0 {
			if err := refuseFilesAsWords(words); err != nil {
				return err
			}
		}
		text, err := readMessage(words)
		if err != nil {
			return err
		}
		printer := &display.EventPrinter{Messages: a.stdout, Activity: a.stderr, ShowThoughts: *thoughts}
		return op.runTurn(ctx, client, ref, text, files, display.NewTurnView(&op.progress, printer))
	})
	return command
}

func (op *operation) runTurn(
	ctx context.Context, client *starter.Client, ref sandbox.Ref, text string, files []sandbox.File,
	view *display.TurnView,
) error {
	observer := view.Observer()
	if op.json {
		observer.Event = nil
	}
	// Ctrl-C cancels the turn and not the wait for it, so that the turn is reported as it was recorded.
	// A second one ends the program, so the first shows how to come back.
	waitCtx := context.WithoutCancel(ctx)
	forgetInterrupt := context.AfterFunc(ctx, view.ShowTicket)
	options := op.options(starter.Observe(observer), starter.CancelOn(ctx.Done()), starter.Files(files...))
	reply, err := client.Prompt(waitCtx, ref, text, options...)
	forgetInterrupt()
	view.Stop()

	if err != nil || op.detach {
		view.ShowTicket()
	}
	if reply.Turn.Turn == 0 { // The prompt was detached, or it failed before it reached the agent.
		return report(waitCtx, op, reply, reply.Notices, err, func() string { return "" })
	}
	op.stderr.Notices(reply.Notices)
	view.ShowClosingLine(ref, reply)
	return op.showReply(reply, err)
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
