package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

const (
	exitTurnFailed exitStatus = 1
	// exitTimedOut is the code that timeout(1) has for it.
	exitTimedOut exitStatus = 124
)

func (a *app) wait() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait CONV...",
		Short: "Wait until conversations have no turn live or queued",
		Long: "Wait until none of the conversations has a turn that is live or queued, and show how each ended.\n" +
			"It exits 1 if one has failed, and 124 at the timeout. It wakes no sandbox, and ends no turn.",
		Example: "  respawn prompt web \"Add a health check\" --detach\n" +
			"  respawn wait web api/idea --timeout 30m",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeEach(conversationNames),
	}
	forAny := command.Flags().Bool("any", false, "return once one of them has no turn live or queued")
	var timeout sandbox.Duration
	command.Flags().Var(textFlag{value: &timeout, typeName: "duration"}, "timeout", "give up after so long")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		refs, err := sandbox.ParseRefs(args)
		if err != nil {
			return err
		}
		options := starter.WaitOptions{Any: *forAny, Timeout: max(time.Duration(timeout), 0)} // Never is negative.
		options.Waiting = a.noteFrozen()
		conversations, err := client.Wait(ctx, refs, options)
		if err != nil {
			return err
		}
		if err := show(a, conversations, func() { a.printEnded(conversations) }); err != nil {
			return err
		}
		if !api.IsWaitOver(conversations, *forAny) {
			a.printError(sandbox.CodeFailed.Errorf("still working after %s: %s", timeout, namesOfWorking(conversations)))
			return exitTimedOut
		}
		if slices.ContainsFunc(conversations, func(c sandbox.Waited) bool { return c.Activity == sandbox.ActivityFailed }) {
			return exitTurnFailed
		}
		return nil
	})
	return command
}

// noteFrozen returns a function that tells of each sandbox whose pause holds up the wait, once.
func (a *app) noteFrozen() func([]sandbox.Waited) {
	told := map[string]bool{}
	return func(conversations []sandbox.Waited) {
		for _, c := range conversations {
			if c.Frozen && !told[c.Sandbox] {
				told[c.Sandbox] = true
				a.stderr.Notices([]string{
					fmt.Sprintf("sandbox %q is paused, and its turn with it; to go on: respawn resume %[1]s", c.Sandbox),
				})
			}
		}
	}
}

// printEnded prints a line for each conversation that is not working, which starts with its name and its activity.
func (a *app) printEnded(conversations []sandbox.Waited) {
	for _, c := range conversations {
		if c.IsWorking() {
			continue
		}
		activity := a.stdout.Paint(activityStyles[c.Activity], string(c.Activity))
		line := c.Ref().Short() + " " + activity + " " + display.SafeLine(lastWords(c.Conversation))
		a.stdout.Printf("%s\n", strings.TrimSpace(line))
	}
}

func namesOfWorking(conversations []sandbox.Waited) string {
	var names []string
	for _, c := range conversations {
		if c.IsWorking() {
			names = append(names, c.Ref().Short())
		}
	}
	return strings.Join(names, ", ")
}
