package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// removal is what removing one of several targets would lose.
type removal struct {
	// err says that the target could not be looked at, as when it does not exist.
	err error
	// takesSandbox is also true of a conversation if all the others of its sandbox are targets too.
	takesSandbox bool
	unsaved      string
}

// removeAll asks once, and removes nothing that the user was not asked about.
func (op *operation) removeAll(ctx context.Context, client *starter.Client, targets []target) error {
	removals := make([]removal, len(targets))
	inParallel(targets, func(i int, t target) { removals[i] = planRemoval(ctx, client, t, targets) })
	if err := op.confirmRemovals(ctx, targets, removals); err != nil {
		return err
	}
	return op.runOnAll(ctx, targets, func(t target, options []starter.Option) (starter.Outcome, error) {
		planned := removals[slices.Index(targets, t)]
		switch {
		case planned.err != nil && !op.yes: // With --yes, the request may be a repeat of one that has removed it.
			return starter.Outcome{}, planned.err
		case t.isSandbox():
			return client.Remove(ctx, t.Sandbox, options...)
		case planned.takesSandbox || op.yes:
			options = append(options, starter.Force())
		}
		return client.RemoveConversation(ctx, sandbox.Ref(t), options...)
	})
}

func planRemoval(ctx context.Context, client *starter.Client, t target, all []target) removal {
	if t.isSandbox() {
		if _, err := client.Status(ctx, t.Sandbox); err != nil {
			return removal{err: err}
		}
	} else {
		box, err := sandboxOfConversation(ctx, client, sandbox.Ref(t))
		stays := func(c sandbox.Conversation) bool {
			return !slices.Contains(all, target{Sandbox: box.Name, Conversation: c.Name})
		}
		if err != nil || slices.ContainsFunc(box.Conversations, stays) {
			return removal{err: err}
		}
	}
	return removal{takesSandbox: true, unsaved: describeUnsaved(ctx, client, t.Sandbox)}
}

// confirmRemovals says what work is nowhere else, with --yes too.
func (op *operation) confirmRemovals(ctx context.Context, targets []target, removals []removal) error {
	var sandboxes, conversations []string
	var passedOver string
	for i, t := range targets {
		switch planned := removals[i]; {
		case planned.err != nil:
			passedOver += fmt.Sprintf("%s will be passed over: %v\n", t, planned.err)
		case slices.Contains(sandboxes, t.Sandbox):
		case planned.takesSandbox:
			sandboxes = append(sandboxes, t.Sandbox)
			if planned.unsaved != "" {
				op.stderr.Notices([]string{planned.unsaved})
			}
		default:
			conversations = append(conversations, t.String())
		}
	}

	var warning string
	if len(sandboxes) > 0 {
		warning += "These sandboxes will be removed with their files, checkpoints and conversations: " +
			strings.Join(sandboxes, ", ") + ".\n"
	}
	if len(conversations) > 0 {
		warning += "These conversations will be removed: " + strings.Join(conversations, ", ") + ".\n"
	}
	if warning == "" || op.yes {
		return nil
	}
	return op.askToGoAhead(ctx, passedOver+warning+"This cannot be undone.")
}
