package workflows

import (
	"slices"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// trialSandbox is one of a trial's sandboxes. It has a runner of its own, since a try works on several at once.
type trialSandbox struct {
	runner
	trial *trial
	name  string
	// isWaiting says that a request has found no room, and is to be made again.
	isWaiting bool
}

// request has the sandbox's entity run a request, once a host has room for it.
func (b *trialSandbox) request(label string, request wire.Request) (wire.Result, error) {
	request.Sandbox = b.name
	request.PartOf = b.trial.mark
	result, err := b.trial.requestWithRoom(b.anywhere(label), request, &b.isWaiting)
	if result.Declined && !request.Op.MakesSandbox() {
		return result, steps.ErrRemovedMeanwhile
	}
	return result, err
}

// create is [trialSandbox.request] for a creation or a fork. The result is declined if another sandbox has the name.
func (b *trialSandbox) create(label string, request wire.Request) (wire.Result, error) {
	b.trial.sandboxes = append(b.trial.sandboxes, b.name)
	result, err := b.request(label, request)
	if result.Declined || (err != nil && sandbox.AsError(err).Compensated) {
		b.forget()
	}
	return result, err
}

// forget notes that the trial has no sandbox of the name to remove.
func (b *trialSandbox) forget() {
	b.trial.sandboxes = slices.DeleteFunc(b.trial.sandboxes, func(name string) bool { return name == b.name })
}

// fork makes the sandbox from the trial's conversation. If another has taken its name, it takes the next.
func (b *trialSandbox) fork(label func() string, origin wire.Origin) (sandbox.Conversation, error) {
	origin.From = b.trial.in.Ref()
	for {
		// The request has a change only where the worker requires the gateway.
		result, err := b.create(label(), wire.Request{Op: wire.Fork, Origin: origin, Change: b.trial.in.Change})
		if err != nil {
			return sandbox.Conversation{}, err
		}
		if !result.Declined {
			return *result.Made, nil
		}
		b.name = b.trial.nextName()
	}
}

// check runs the trial's command.
func (b *trialSandbox) check(label string) (sandbox.CheckResult, error) {
	result, err := b.request(label, wire.Request{Op: wire.Check, Check: b.trial.in.Check})
	if err != nil {
		return sandbox.CheckResult{}, err
	}
	return *result.Check, nil
}

func (b *trialSandbox) stop() error {
	_, err := b.request("Stopping "+b.name, wire.Request{Op: wire.Stop})
	return err
}

func (b *trialSandbox) remove() error {
	err := b.trial.removeSandbox(b.anywhere("Removing "+b.name), b.trial.mark, b.name)
	if err == nil {
		b.forget()
	}
	return err
}
