package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Run gives an agent one prompt in a sandbox of its own, and keeps only the patch. The sandbox goes whatever happens,
// but not before the patch of a turn is stored.
func Run(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runTrial(ctx, in, sandbox.TrialRun, func(base *trial) error {
		r := &running{trial: base, attempt: base.newAttempt(in.Sandbox)}
		return inOrder(
			r.serveAttempt, r.findEarlierResult,
			r.create,
			r.work,
			r.savePatch,
			r.remove,
		)
	})
}

// running is the trial of a [Run].
type running struct {
	*trial
	attempt *attempt
}

func (r *running) serveAttempt() error {
	return serveAttempts(r.ctx, func() []*attempt { return []*attempt{r.attempt} })
}

// findEarlierResult is [operation.load] for a request whose receipt is under no sandbox.
func (r *running) findEarlierResult() error {
	earlier, err := get(r.local("Looking for an earlier result"), steps.FindRun, r.in.Request)
	if err != nil || earlier == nil {
		return err
	}
	r.outcome.Result = *earlier
	return errDone
}

func (r *running) create() error {
	request := wire.Request{Op: wire.Create, Change: r.in.Change, NoCache: r.in.NoCache}
	created, err := r.attempt.create("Creating "+r.in.Sandbox, request)
	if err != nil {
		return err
	}
	if created.Declined {
		return sandbox.CodeConflict.Errorf("sandbox %q exists; choose a new request id, or: respawn rm %[1]s", r.in.Sandbox)
	}
	r.outcome.Install = created.Install
	r.outcome.Notices = created.Notices
	r.attempt.startFrom(*created.Made)
	return nil
}

// work fails only if there is no patch to keep. Any other failure is part of the result.
func (r *running) work() error {
	failure := r.attempt.work()
	if r.ctx.Err() != nil {
		return r.ctx.Err()
	}
	if !r.attempt.hasTurn {
		return failure
	}
	r.attempt.end(failure)
	r.outcome.Attempts = []sandbox.Attempt{r.attempt.result()}
	if failure != nil {
		r.outcome.Failure = sandbox.Public(failure)
	}
	return nil
}

// savePatch leaves the sandbox if it fails, since that then has the only copy of the work.
func (r *running) savePatch() error {
	r.runToCompletion()
	r.attempt.runner = r.runner
	in := steps.RunInput{AttemptInput: r.attempt.conversation, Request: r.in.Request, Result: r.outcome.Result}
	saved, err := get(r.anywhere("Saving the patch"), steps.SaveRun, in)
	if err == nil {
		r.outcome.Result = saved
		return nil
	}

	r.attempt.forget()
	if stopErr := r.attempt.stop(); sandbox.CodeOf(stopErr) == sandbox.CodeNotFound {
		return err
	}
	failure := sandbox.AsError(err)
	failure.Code = sandbox.CodeFailed
	failure.Message = fmt.Sprintf("the patch could not be saved (%s), so the sandbox stays; "+
		"take its work with: respawn pull %s, and then: respawn rm %[2]s", firstLine(failure.Message), r.in.Sandbox)
	if earlier := r.outcome.Failure; earlier != nil {
		failure.Message += "\n" + earlier.Message
	}
	return failure
}

// remove does not fail the run, whose patch is safe.
func (r *running) remove() error {
	if err := r.attempt.remove(); err != nil {
		r.tellUser(fmt.Sprintf("the sandbox could not be removed (%s); try: respawn rm %s",
			firstLine(err.Error()), r.in.Sandbox))
	}
	return nil
}
