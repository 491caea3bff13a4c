package workflows

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Try forks a conversation into several sandboxes, gives each the prompt, and ranks what comes of that. The original
// stays as it was, unless it is to keep the best.
func Try(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runTrial(ctx, in, sandbox.TrialTry, func(base *trial) error {
		t := &trying{trial: base}
		return inOrder(
			t.serveAttempts, t.load, t.checkOriginal, t.checkQuota(in.Trial.Attempts),
			t.checkpointOriginal,
			t.plan,
			t.runAttempts,
			t.rank,
			when(t.hasBestToKeep, t.adoptBest),
			t.finish,
		)
	})
}

// trying is the trial of a [Try].
type trying struct {
	*trial
	attempts []*attempt
}

func (t *trying) serveAttempts() error {
	return serveAttempts(t.ctx, func() []*attempt { return t.attempts })
}

// checkOriginal lets a sandbox that is still being created pass, since the checkpoint waits for that.
func (t *trying) checkOriginal() error {
	if t.exists() && !t.record.WasCreated() {
		return nil
	}
	if err := t.needConversation(); err != nil || !t.in.Trial.KeepBest {
		return err
	}
	return t.refuseArchived()
}

// checkpointOriginal stores the files as they are now, with what has changed since the last turn.
func (t *trying) checkpointOriginal() error {
	request := wire.Request{Op: wire.Checkpoint, Sandbox: t.in.Sandbox, Cause: sandbox.CauseTry}
	_, err := t.request(t.anywhere("Checkpointing "+t.in.Sandbox), request)
	if sandbox.CodeOf(err) == sandbox.CodeConflict {
		// The sandbox has no volume, so its newest checkpoint has all its files.
		return nil
	}
	return err
}

// plan names the attempts, and shows them with the agents that they are to get.
func (t *trying) plan() error {
	planned, err := get(t.anywhere("Planning the attempts"), steps.PlanTry, t.in.Request)
	if err != nil {
		return err
	}
	t.mark.Base = planned.Base
	t.taken = planned.Taken
	for i := range t.in.Trial.Attempts {
		a := t.newAttempt(t.nextName())
		origin := t.originOf(i)
		a.state.Agent = cmp.Or(origin.Agent.String(), planned.Agent)
		a.state.Model = origin.Model
		t.attempts = append(t.attempts, a)
	}
	return nil
}

// originOf says what the attempt with an index is forked from. Agents and models are dealt round.
func (t *trying) originOf(index int) wire.Origin {
	base := t.mark.Base
	origin := wire.Origin{FromID: base.ConversationID, At: &base.Turns, Files: wire.Files{Checkpoint: base.Checkpoint}}
	if agents := t.in.Trial.Agents; len(agents) > 0 {
		origin.Agent = agents[index%len(agents)]
	}
	if models := t.in.Trial.Models; len(models) > 0 {
		origin.Model = models[index%len(models)]
	}
	return origin
}

// runAttempts fails only if the try is cancelled. An attempt's own failure is part of its result.
func (t *trying) runAttempts() error {
	running := workflow.NewWaitGroup(t.ctx)
	for i, a := range t.attempts {
		running.Go(t.ctx, func(ctx workflow.Context) {
			a.ctx = ctx
			t.runAttempt(a, t.originOf(i))
		})
	}
	running.Wait(t.ctx)
	return t.ctx.Err()
}

func (t *trying) runAttempt(a *attempt, origin wire.Origin) {
	made, err := a.fork(func() string { return "Forking into " + a.name }, origin)
	if err != nil {
		a.end(err)
		return
	}
	a.startFrom(made)
	a.end(a.work())
	putAway := a.stop
	if !a.hasTurn {
		putAway = a.remove // It has nothing to look at.
	}
	if err := ignoreNotFound(putAway()); err != nil {
		t.tellUser(fmt.Sprintf("%s is left running: %s", a.name, firstLine(err.Error())))
	}
	t.room.freedSlots++
}

// rank puts those that passed first, and then the smaller change.
func (t *trying) rank() error {
	var passed, failed []sandbox.Attempt
	for _, a := range t.attempts {
		if a.state.Passed {
			passed = append(passed, a.result())
		} else {
			failed = append(failed, a.result())
		}
	}
	bySize := func(a, b sandbox.Attempt) int { return cmp.Compare(sizeOfChange(a.Work), sizeOfChange(b.Work)) }
	slices.SortStableFunc(passed, bySize)
	slices.SortStableFunc(failed, bySize)
	t.outcome.Attempts = slices.Concat(passed, failed)
	if len(passed) == 0 {
		t.outcome.Failure = &sandbox.Error{Code: sandbox.CodeFailed, Message: "no attempt has passed"}
	}
	return nil
}

// sizeOfChange counts a file as one more line, so that one with no lines counts too.
func sizeOfChange(work sandbox.Work) int {
	if work.FilesChanged == nil {
		return math.MaxInt
	}
	return *work.FilesChanged + work.Insertions + work.Deletions
}

func (t *trying) hasBestToKeep() bool { return t.in.Trial.KeepBest && t.outcome.Attempts[0].Passed }

// adoptBest cannot be cancelled, since the attempts must not be removed from under it. If it fails, they stay.
func (t *trying) adoptBest() error {
	t.runToCompletion()
	best := t.outcome.Attempts[0].Sandbox
	request := wire.Request{Op: wire.Adopt, Sandbox: t.in.Sandbox, Conversation: t.in.Conversation}
	request.Origin.From = sandbox.Ref{Sandbox: best}
	adopted, err := t.requestWithRoom(t.anywhere("Adopting "+best), request, new(false))
	if err != nil {
		t.outcome.Failure = sandbox.Public(err)
		t.tellUser(fmt.Sprintf("the attempts stay, since %s could not be adopted", best))
		return nil
	}
	t.outcome.Adopted = best
	t.outcome.Notices = append(t.outcome.Notices, adopted.Notices...)
	return nil
}
