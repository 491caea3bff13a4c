package cli

import (
	"context"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) runOnce() *cobra.Command {
	command := &cobra.Command{
		Use:   "run TEXT",
		Short: "Run one prompt in a throwaway sandbox, and print the patch",
		Long: "Make a sandbox as create does, run one turn, print what that changed as a patch, and remove the\n" +
			"sandbox. All else goes to standard error. It exits 1 if the turn or the check fails, and still prints\n" +
			"the patch. Repeating it with the same --request-id prints the patch again, for 30 days.\n" +
			"With - as the text, it is read from standard input. Ctrl-C cancels it.",
		Example: "  respawn run \"Fix the lint errors\" --repo . --check 'make lint' > fix.patch\n" +
			"  respawn run \"Update the changelog\" --repo . --apply",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	r := &singleRun{}
	addCheckingFlags(command, &r.checking)
	command.Flags().BoolVar(&r.apply, "apply", false, "if the run passes, merge its changes into your working tree")
	flags := addSpecFlags(command)
	r.operation = a.newOperation(command)
	r.addNoCacheFlag(command)
	command.MarkFlagsMutuallyExclusive("apply", "detach")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, words []string) (err error) {
		if flags.file == "-" && slices.Equal(words, []string{"-"}) {
			return sandbox.CodeInvalid.Errorf("standard input can have the spec or the prompt, and not both")
		}
		if err := refuseEmptyCheck(command, r.checking); err != nil {
			return err
		}
		if r.spec, err = flags.readForNewSandbox(ctx); err != nil {
			return err
		}
		text, err := readMessage(words)
		if err != nil {
			return err
		}
		r.client = client
		return r.run(ctx, text)
	})
	return command
}

// singleRun is the command run.
type singleRun struct {
	*operation
	client   *starter.Client
	spec     sandbox.Spec
	checking starter.Checking
	apply    bool
	// showedReply says that the agent's words were shown as they came.
	showedReply bool
}

// runResult is what run prints with --json.
type runResult struct {
	starter.Ran
	// Patch is nil if it is not UTF-8, since JSON would change its bytes.
	Patch   *string          `json:"patch"`
	Applied *starter.Applied `json:"applied,omitempty"`
}

func (r *singleRun) run(ctx context.Context, text string) error {
	printer := &display.EventPrinter{Messages: r.stderr, Activity: r.stderr}
	waitCtx, cancelOption := cancelOnInterrupt(ctx)
	ran, err := r.client.Run(waitCtx, r.spec, text, r.checking, r.options(r.observe(printer), cancelOption)...)
	printer.EndLine()
	if r.detach || (err != nil && ran.Failure == nil) {
		return report(waitCtx, r.operation, ran, ran.Notices, err, func() string { return "" })
	}
	r.progress.Clear()
	if !r.showedReply && ran.Reply != "" {
		r.stderr.Printf("%s\n", display.Safe(strings.TrimRight(ran.Reply, "\n")))
	}
	if !ran.Passed {
		r.printCheckOutput("The check printed:", ran.CheckOutput)
	}

	result := runResult{Ran: ran}
	if err := r.deliver(ctx, &result); err != nil {
		failure := sandbox.AsError(err)
		failure.Message += "\n" + howToGetPatch(ran.RequestID)
		return failure
	}
	return reportTrial(r.operation, result, result.Notices, ran.Failure, func() {
		if result.Applied != nil {
			r.printApplied(*result.Applied, false)
		}
	})
}

// observe shows the steps and the agent's work, all on standard error.
func (r *singleRun) observe(printer *display.EventPrinter) starter.Option {
	r.progress.HideRoutineSteps = true
	observer := r.progress.Observer()
	showStep := observer.Step
	observer.Step = func(step starter.Step) {
		if !display.IsRoutineStep(step.Label) {
			printer.EndLine()
			showStep(step)
		}
	}
	observer.Event = func(event sandbox.Event) {
		r.showedReply = r.showedReply || event.Kind == sandbox.EventMessage
		r.progress.Clear()
		printer.Show(event)
	}
	observer.Attempts = func(attempts []sandbox.Attempt) {
		if attempts[0].Stage == sandbox.AttemptWaiting {
			observer.Step(starter.Step{Label: "Waiting for a host to have room"})
		}
	}
	return starter.Observe(observer)
}

// deliver applies the patch or prints it, and puts it in a result that is to be printed as JSON.
func (r *singleRun) deliver(ctx context.Context, result *runResult) error {
	writePatch := func(w io.Writer) error { return r.client.RunPatch(ctx, w, result.RequestID) }
	if r.json {
		var patch strings.Builder
		if err := writePatch(&patch); err != nil {
			return err
		}
		if utf8.ValidString(patch.String()) {
			result.Patch = new(patch.String())
		} else {
			result.Notices = append(result.Notices,
				"the patch has text that is not UTF-8, which JSON cannot hold. "+howToGetPatch(result.RequestID))
		}
	}
	switch {
	case r.apply && result.Passed:
		applied, err := r.client.ApplyRun(ctx, r.spec, result.RequestID)
		result.Applied = &applied
		result.Notices = append(result.Notices, applied.Notices...)
		return err
	case r.apply:
		result.Notices = append(result.Notices, "nothing was applied. "+howToGetPatch(result.RequestID))
	case !r.json:
		return r.showExactText("patch", writePatch)
	}
	return nil
}

func howToGetPatch(requestID string) string {
	return "To print the patch, repeat the command with --request-id " + requestID + ", and without --apply or --json"
}
