package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
)

// onAsk does what a running operation asks of its entity, and answers once that has taken effect.
func (e *entity) onAsk(asks workflow.ReceiveChannel, _ bool) {
	var ask wire.Ask
	asks.Receive(e.ctx, &ask)
	index := slices.IndexFunc(e.running, func(j *job) bool { return j.ID == ask.Request })
	if index < 0 {
		return
	}
	asker := e.running[index]
	asker.ownsSandbox = ask.OwnsSandbox

	var awaited []*job
	canAnswer := func() bool { return allDone(awaited) }
	switch ask.For {
	case wire.AwaitTurns:
		canAnswer = func() bool { return !e.hasLiveTurn() }
	case wire.Wake:
		asker.resume = e.enqueue(wire.Request{ID: ask.Resume, Op: wire.Resume, Sandbox: e.Name, By: asker.By, Auto: true})
		awaited = []*job{asker.resume}
	case wire.EndTurns:
		awaited = e.endTurns(asker)
	case wire.EndRequest:
		awaited = e.endRequest(asker)
	case wire.EndAll:
		awaited = e.endAll(asker)
	}

	e.inBackground(func(ctx workflow.Context) {
		err := workflow.Await(ctx, func() bool { return asker.done || canAnswer() })
		if err == nil && !asker.done {
			asker.signal(ctx, wire.AnswerSignal, answerFor(awaited))
		}
	})
}

func allDone(jobs []*job) bool {
	return !slices.ContainsFunc(jobs, func(j *job) bool { return !j.done })
}

func answerFor(awaited []*job) wire.Answer {
	if len(awaited) == 0 {
		return wire.Answer{}
	}
	last := awaited[len(awaited)-1]
	return wire.Answer{
		Ended:     len(awaited),
		Request:   last.listing(),
		Result:    last.outcome.Result,
		Failure:   last.failure,
		WasUpkeep: last.isUpkeep(),
	}
}

// signal signals a job's workflow. It ignores a failure, since the workflow may have just ended.
func (j *job) signal(ctx workflow.Context, name string, payload any) {
	_ = j.child.SignalChildWorkflow(ctx, name, payload).Get(ctx, nil)
}

// mayEnd keeps a user or a trial from ending the work on another's sandbox, which may have taken the name at any time.
// Besides its own jobs, it ends only those that were running already when it found the sandbox to be its own.
func (e *entity) mayEnd(asker, target *job) bool {
	if asker.By.MayUse(target.By) && !asker.IsForAnothers(target.PartOf) {
		return true
	}
	if target.Op == wire.Abort && !asker.PartOf.IsZero() {
		// The abort may be what has cancelled the trial, and waits for this very removal.
		return false
	}
	startedEarlier := e.running[:slices.Index(e.running, asker)]
	return asker.ownsSandbox && slices.Contains(startedEarlier, target)
}

// endTurns cancels the prompt that the asker names or, if it names none, its conversation's live turn.
// It returns the jobs to wait for.
func (e *entity) endTurns(asker *job) []*job {
	isTarget := func(j *job) bool {
		if asker.Target != "" {
			return j.ID == asker.Target
		}
		return j.isStarted() && j.conversationName() == asker.conversationName()
	}
	var ending []*job
	for _, j := range e.jobs() {
		if !j.isTurn() || !isTarget(j) || !e.mayEnd(asker, j) {
			continue
		}
		if j.isStarted() {
			j.cancel()
		} else {
			j.Withdrawn = "the prompt was cancelled before it was sent"
		}
		ending = append(ending, j)
	}
	return ending
}

// endRequest cancels the request that the asker names or, if it names none, the lifecycle operation
// that is running. It returns the jobs to wait for.
func (e *entity) endRequest(asker *job) []*job {
	target := e.runningLifecycleJob()
	if asker.Target != "" {
		target = e.findJob(func(j *job) bool { return j.ID == asker.Target && j.Op != wire.Abort })
	}
	switch {
	case target == nil || !e.mayEnd(asker, target):
		return nil
	case !target.isStarted():
		target.Withdrawn = "the request was aborted before it began"
	case target.Op == wire.Remove:
		// A removal cannot be stopped once it has begun, so it is only waited for.
	default:
		target.cancel()
	}
	return []*job{target}
}

// endAll abandons every other running job, and withdraws the queued ones that came before the asker or
// are respawn's own. It returns the jobs to wait for.
func (e *entity) endAll(asker *job) []*job {
	for _, j := range e.Queue {
		if (j.Seq < asker.Seq || j.Auto) && e.mayEnd(asker, j) {
			j.Withdrawn = removedMeanwhile
		}
	}
	var ending []*job
	for _, j := range e.running {
		if j != asker && e.mayEnd(asker, j) {
			ending = append(ending, j)
			e.inBackground(func(ctx workflow.Context) { j.signal(ctx, wire.AbandonSignal, nil) })
		}
	}
	return ending
}
