package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// operation is the flags and the display of a command that changes something.
type operation struct {
	*app
	id       string
	detach   bool
	force    bool
	yes      bool
	progress display.Progress
}

func (a *app) operation(command *cobra.Command) *operation {
	o := &operation{app: a, progress: display.Progress{Screen: a.err}}
	command.Flags().BoolVarP(&o.detach, "detach", "d", false, "return as soon as the request is admitted")
	command.Flags().StringVar(&o.id, "request-id", "", "name the request, so that repeating it repeats no effect")
	return o
}

func (o *operation) forcible(command *cobra.Command) *operation {
	command.Flags().BoolVar(&o.force, "force", false, "go on even if no checkpoint can be taken")
	return o
}

func (o *operation) asking(command *cobra.Command) *operation {
	command.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	return o
}

func (o *operation) options(more ...starter.Option) []starter.Option {
	options := []starter.Option{starter.RequestID(o.id), starter.Observe(o.progress.Observer())}
	if o.detach {
		options = append(options, starter.Detach())
	}
	if !o.json {
		options = append(options, starter.Brief())
	}
	if o.force {
		options = append(options, starter.Force())
	}
	return append(options, more...)
}

// then names a further request of the same command.
func (o *operation) then(suffix string) starter.Option {
	if o.id == "" {
		return starter.RequestID("")
	}
	return starter.RequestID(o.id + "+" + suffix)
}

// confirm says what would be lost of a sandbox, and asks.
func (o *operation) confirm(ctx context.Context, client *starter.Client, name, loss string) error {
	if o.yes {
		return nil
	}
	if _, err := client.Status(ctx, name); err != nil {
		return err
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return sandbox.CodeInvalid.Errorf("%s There is no terminal to ask on; add --yes to go ahead.", loss)
	}
	o.err.Printf("%s\nGo ahead? [y/N] ", loss)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case said := <-answer:
		if said == "y" || said == "yes" {
			return nil
		}
	case <-ctx.Done():
		o.err.Printf("\n")
	}
	return sandbox.CodeCancelled.Errorf("nothing was changed")
}

// ended clears the display, and explains a wait that the user gave up.
func (o *operation) ended(ctx context.Context, notices []string, err error) error {
	o.progress.Clear()
	if id := o.progress.Ticket.RequestID; err != nil && ctx.Err() != nil && id != "" {
		return sandbox.CodeCancelled.Errorf("stopped waiting, and the operation goes on; to wait again, repeat the command with --request-id %s", id)
	}
	o.err.Notices(notices)
	if failure, ok := errors.AsType[*sandbox.Error](err); ok && failure.Step == api.StepRunningSetup && o.progress.ShowedSetup && !o.json {
		failure.Message, _, _ = strings.Cut(failure.Message, "\n") // the output that it quotes is just above
	}
	return err
}

// report prints the outcome of an operation on a sandbox.
func (o *operation) report(ctx context.Context, outcome starter.Outcome, err error) error {
	return o.reportAs(ctx, outcome, err, func() string { return outcome.Name + " is " + stateInWords(outcome.State) })
}

func (o *operation) reportAs(ctx context.Context, outcome starter.Outcome, err error, done func() string) error {
	return finish(ctx, o, outcome, outcome.Notices, err, done)
}

// finish prints any operation's result, or its request id if it was not waited for.
func finish[T any](ctx context.Context, o *operation, result T, notices []string, err error, done func() string) error {
	if err := o.ended(ctx, notices, err); err != nil {
		return err
	}
	return show(o.app, result, func() {
		if o.detach {
			o.out.Printf("request %s is admitted\n", o.progress.Ticket.RequestID)
		} else {
			o.out.Printf("%s\n", done())
		}
	})
}

func stateInWords(state sandbox.State) string {
	if state == sandbox.Errored {
		return "in error"
	}
	return string(state)
}

// wake resumes a sandbox that a command is about to use. It shows the steps on a terminal alone, where
// they cannot be taken for the command's own output, and says anywhere what was lost.
func (a *app) wake(ctx context.Context, client *starter.Client, name string) error {
	progress := display.Progress{Screen: a.err}
	var observer starter.Observer
	if a.err.Width > 0 {
		observer = progress.Observer()
	}
	notices, err := client.Wake(ctx, name, starter.Observe(observer))
	progress.Clear()
	a.err.Notices(notices)
	return err
}
