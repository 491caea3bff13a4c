package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// operation is the flags and the progress display of a command that changes something.
type operation struct {
	*app
	requestID string
	detach    bool
	force     bool
	noCache   bool
	yes       bool
	progress  display.Progress
}

// newOperation adds the flags that every operation has to a command.
func (a *app) newOperation(command *cobra.Command) *operation {
	op := &operation{app: a, progress: display.Progress{Screen: a.stderr}}
	command.Flags().BoolVarP(&op.detach, "detach", "d", false, "return as soon as the request is admitted")
	command.Flags().StringVar(&op.requestID, "request-id", "",
		"name the request, so that repeating it repeats no effect")
	return op
}

func (op *operation) addForceFlag(command *cobra.Command) {
	command.Flags().BoolVar(&op.force, "force", false, "go on even if no checkpoint can be taken")
}

func (op *operation) addNoCacheFlag(command *cobra.Command) {
	command.Flags().BoolVar(&op.noCache, "no-cache", false, "run install.sh even if its result is cached")
}

// options returns the client's options for these flags. The extra ones come last, and so override them.
func (op *operation) options(extra ...starter.Option) []starter.Option {
	options := []starter.Option{starter.RequestID(op.requestID), starter.Observe(op.progress.Observer())}
	if op.detach {
		options = append(options, starter.Detach())
	}
	if !op.json {
		options = append(options, starter.Brief())
	}
	if op.force {
		options = append(options, starter.Force())
	}
	if op.noCache {
		options = append(options, starter.NoCache())
	}
	return append(options, extra...)
}

// subRequestID gives a command's second request an id of its own, which is the same when the command is repeated.
func (op *operation) subRequestID(suffix string) starter.Option {
	if op.requestID == "" {
		return starter.RequestID("")
	}
	return starter.RequestID(op.requestID + "+" + suffix)
}

// endProgress clears the progress display and prints the notices. It returns the operation's error as the user
// should see it.
func (op *operation) endProgress(ctx context.Context, notices []string, err error) error {
	op.progress.Clear()
	admittedID := op.progress.Ticket.RequestID
	if err != nil && ctx.Err() != nil && admittedID != "" {
		return sandbox.CodeCancelled.Errorf("stopped waiting, and the operation goes on; "+
			"to wait again, repeat the command with --request-id %s", admittedID)
	}
	op.stderr.Notices(notices)
	failure, ok := errors.AsType[*sandbox.Error](err)
	inScript := ok && (failure.Step == api.StepRunningSetup || failure.Step == api.StepRunningInstall)
	if inScript && op.progress.ShowedSetup && !op.json {
		// After its first line, the message quotes the script's output, which is just above on the screen.
		failure.Message, _, _ = strings.Cut(failure.Message, "\n")
	}
	return err
}

// report ends any operation, given what the client returned for it. Without --json, it prints the line that describe
// returns. That is called only if the operation was waited for and succeeded, so it may rely on the whole result.
func report[T any](
	ctx context.Context, op *operation, result T, notices []string, err error, describe func() string,
) error {
	if err := op.endProgress(ctx, notices, err); err != nil {
		return err
	}
	return show(op.app, result, func() {
		if op.detach {
			op.stdout.Printf("request %s is admitted\n", op.progress.Ticket.RequestID)
		} else {
			op.stdout.Printf("%s\n", describe())
		}
	})
}

// reportOutcome is [report] for an operation whose result is an outcome.
func (op *operation) reportOutcome(
	ctx context.Context, outcome starter.Outcome, err error, describe func() string,
) error {
	return report(ctx, op, outcome, outcome.Notices, err, describe)
}

// reportState is [report] for an operation that is described by the state in which it left the sandbox.
func (op *operation) reportState(ctx context.Context, outcome starter.Outcome, err error) error {
	return op.reportOutcome(ctx, outcome, err, func() string {
		return outcome.Name + " is " + stateInWords(outcome.State)
	})
}

func stateInWords(state sandbox.State) string {
	if state == sandbox.Errored {
		return "in error"
	}
	return string(state)
}

// wake resumes a sandbox that a command is about to use. Notices, such as that changes were lost, are always shown.
func (a *app) wake(ctx context.Context, client *starter.Client, name string) error {
	progress := display.Progress{Screen: a.stderr}
	notices, err := client.Wake(ctx, name, a.observeOnTerminal(&progress))
	progress.Clear()
	a.stderr.Notices(notices)
	return err
}

// observeOnTerminal shows steps only where they cannot be taken for the command's own output.
func (a *app) observeOnTerminal(progress *display.Progress) starter.Option {
	if !a.stderr.IsTerminal() {
		return starter.Observe(starter.Observer{})
	}
	return starter.Observe(progress.Observer())
}
