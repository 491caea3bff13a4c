package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
)

// onAsk does what a running operation asks of its entity, and answers it.
func (e *entity) onAsk(asks workflow.ReceiveChannel, _ bool) {
	var ask wire.Ask
	asks.Receive(e.ctx, &ask)
	at := slices.IndexFunc(e.running, func(j *job) bool { return j.ID == ask.Request })
	if at < 0 {
		return
	}
	asker := e.running[at]
	var awaited []*job
	switch ask.For {
	case wire.Wake:
		asker.resume = e.enqueue(wire.Request{ID: ask.Resume, Op: wire.Resume, Sandbox: e.Name, Auto: true}, false)
		awaited = []*job{asker.resume}
	case wire.EndTurns:
		awaited = e.endTurns(asker)
	case wire.EndRequest:
		awaited = e.endRequest(asker)
	case wire.EndAll:
		awaited = e.endAll(asker)
	case wire.AwaitTurns:
	}
	e.errand(func(ctx workflow.Context) {
		err := workflow.Await(ctx, func() bool {
			if ask.For == wire.AwaitTurns {
				return asker.done || !slices.ContainsFunc(e.running, (*job).underWay)
			}
			return asker.done || !slices.ContainsFunc(awaited, func(j *job) bool { return !j.done })
		})
		answer := wire.Answer{Ended: len(awaited)}
		for _, j := range awaited {
			answer.Request, answer.Result, answer.Failure = j.name(), j.outcome.Result, j.failure
		}
		if err == nil && !asker.done {
			_ = asker.child.SignalChildWorkflow(ctx, wire.AnswerSignal, answer).Get(ctx, nil) // it may have just ended
		}
	})
}

// endTurns cancels the prompt that the asker names or, if it names none, its conversation's live turn.
func (e *entity) endTurns(asker *job) (ended []*job) {
	for _, j := range e.jobs() {
		switch {
		case j.Op.Lane() != wire.TurnLane:
			continue
		case j.child == nil && j.ID == asker.Target:
			j.Withdrawn = "the prompt was cancelled before it was sent"
		case j.ID == asker.Target || (j.child != nil && asker.Target == "" && j.Ref().Name() == asker.Ref().Name()):
			j.cancel()
		default:
			continue
		}
		ended = append(ended, j)
	}
	return ended
}

// endRequest cancels the request that the asker names or, if it names none, the lifecycle operation
// that is running. A removal cannot be stopped once it has begun.
func (e *entity) endRequest(asker *job) []*job {
	found := e.operation()
	if asker.Target != "" {
		found = e.find(func(j *job) bool { return j.ID == asker.Target && j.Op != wire.Abort })
	}
	switch {
	case found == nil:
		return nil
	case found.child == nil:
		found.Withdrawn = "the request was aborted before it began"
	case found.Op != wire.Remove:
		found.cancel()
	}
	return []*job{found}
}

// endAll abandons what is running and withdraws what was asked for earlier.
func (e *entity) endAll(asker *job) (ended []*job) {
	for _, j := range e.Queue {
		if j.Seq < asker.Seq || j.Auto {
			j.Withdrawn = removedMeanwhile
		}
	}
	for _, j := range e.running {
		if j != asker {
			ended = append(ended, j)
			e.errand(func(ctx workflow.Context) {
				_ = j.child.SignalChildWorkflow(ctx, wire.AbandonSignal, nil).Get(ctx, nil) // it may have just ended
			})
		}
	}
	return ended
}
