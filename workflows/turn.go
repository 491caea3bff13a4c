package workflows

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Turn sends a prompt once, follows the agent to the end, and stores the turn with its checkpoint.
// A turn that reached the agent is recorded whatever becomes of it; its result says how it ended.
func Turn(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return run(ctx, in, func(o *operation) error {
		t := &turn{operation: o}
		return o.whileAwake(t.settleEarlier, o.needRunning, o.notePending, t.attach, t.mark, t.complete)
	})
}

type turn struct {
	*operation
	// agent is nil for a turn that an earlier workflow sent.
	agent *steps.AttachResult
}

// maxWakes bounds the resumes for one prompt, to a sandbox that keeps going down.
const maxWakes = 5

// whileAwake runs verbs on the request's conversation. Whenever they find the sandbox not
// running, it has the entity resume it, and starts again.
func (o *operation) whileAwake(verbs ...verb) error {
	for wakes := 1; ; wakes++ {
		err := inOrder(o.load, o.needConversation, o.refuseArchived, func() error { return inOrder(verbs...) })
		if code := sandbox.CodeOf(err); (code != guestapi.CodeNotReady && code != codeHostLost) || wakes > maxWakes {
			return err
		}
		answer, err := o.ask(wire.Ask{For: wire.Wake, Resume: fmt.Sprintf("%s+wake%d", o.in.ID, wakes)})
		if err != nil {
			return err
		}
		if answer.Failure != nil {
			return answer.Failure
		}
		o.outcome.Seeded = o.outcome.Seeded || answer.Result.Seeded
		for _, text := range answer.Result.Notices {
			if !strings.HasPrefix(text, bootstrapNotice) { // that is about the conversation used last, which may be another
				o.notice(text)
			}
		}
	}
}

func (o *operation) needRunning() error {
	if o.record.State != sandbox.Running || o.loaded.HostLost {
		return cmp.Or(o.refuseErrored(), steps.ErrNotRunning)
	}
	return nil
}

// settleEarlier records a turn whose workflow was terminated or lost. If that was this very
// request, it is followed to its end, and there is nothing more to do.
func (t *turn) settleEarlier() error {
	sent := t.loaded.Conversation.Sent
	switch {
	case sent == nil:
		return nil
	case sent.Request == t.in.ID && sent.Digest != t.in.Digest():
		return t.in.ErrReused()
	case sent.Request == t.in.ID:
		return inOrder(t.complete, done)
	}
	if err := unlessLost(t.end(sandbox.Interrupted)); err != nil {
		return err
	}
	err := t.complete()
	*t.outcome = Outcome{}
	return err
}

// attach gets the agent running. A turn that the agent has begun by itself comes first.
func (t *turn) attach() error {
	for {
		in := steps.AttachInput{Thread: t.thread(), Prompt: t.in.Prompt.Upload, At: t.now()}
		ready, err := get(t.onHost(api.StepLoadingConversation), steps.AttachAgent, in)
		if err != nil || !ready.OwnTurn || !sinceRelease2(t.ctx) {
			t.agent = &ready
			t.noteNews()
			return err
		}
		outcome, turns := *t.outcome, t.loaded.Conversation.Turns
		if err := t.recordOwn(); err != nil {
			return err
		}
		*t.outcome = outcome
		if t.loaded.Conversation.Turns == turns {
			return steps.ErrNotRunning
		}
		t.notice(fmt.Sprintf("the agent had gone on by itself, which is turn %d", t.loaded.Conversation.Turns))
	}
}

// noteNews passes on what has happened that no command has told the user.
func (t *turn) noteNews() {
	if t.agent.Notice != "" {
		t.notice(t.agent.Notice)
	}
	for _, notice := range t.record.Notices {
		if notice.Unseen && notice.Epoch > t.loaded.Conversation.Told {
			t.notice(notice.Text)
		}
	}
}

// mark is written before the prompt is sent, so that no later workflow sends it again.
func (t *turn) mark() error {
	c := *t.loaded.Conversation
	c.Sent = &records.SentTurn{
		Request: t.in.ID, Digest: t.in.Digest(), Prompt: t.in.Prompt.Upload, Title: t.in.Prompt.Preview,
		Loaded: t.agent.LoadedAgent, Before: t.agent.Before, StartedAt: t.now(),
	}
	return t.saveConversation(c)
}

// complete takes a marked turn to its record. A cancellation ends the turn, and not this.
func (t *turn) complete() error {
	working := t.runner
	defer func() { t.runner = working }()
	_ = t.toTheEnd()

	ended, err := t.send(working.ctx)
	if code := sandbox.CodeOf(err); code == guestapi.CodeNotReady || code == steps.CodeNotSent {
		unsent := *t.loaded.Conversation
		unsent.Sent = nil
		if err := t.saveConversation(unsent); err != nil {
			return err
		}
		return err
	}
	if err != nil {
		return err
	}
	if ended.Session != nil {
		t.loaded.Conversation.Session = *ended.Session
	}
	saved := steps.TurnCheckpoint{Session: t.loaded.Conversation.Session, Failure: "the sandbox is gone"}
	if t.reachable() {
		checkpointing := t.onHost(api.StepCheckpointing)
		checkpointing.tries = usualTries
		if saved, err = get(checkpointing, steps.CheckpointTurn, steps.TurnCheckpointInput{Thread: t.thread(), At: t.now()}); err != nil {
			saved = steps.TurnCheckpoint{Session: t.loaded.Conversation.Session, Failure: err.Error()}
		}
	}
	return t.save(ended, saved)
}

func (t *turn) reachable() bool { return !t.loaded.HostLost && t.record.Current.Workspace != "" }

// probeEvery is how often a guest is checked on once its turn is overdue.
const probeEvery = 5 * time.Minute

// send waits for the turn's end, and brings that about once wanted is cancelled.
func (t *turn) send(wanted workflow.Context) (ended steps.TurnEnd, err error) {
	in := steps.SendInput{Thread: t.thread()}
	if t.agent != nil {
		in.Agent = &t.agent.AttachedAgent
	}
	if t.reachable() {
		sending, finished := t.onHost(api.StepWaitingForAgent), false
		if in.Conversation.Sent.Request == t.in.ID {
			sending.Turn = in.Conversation.Turns + 1
		}
		workflow.Go(t.ctx, func(ctx workflow.Context) {
			sending.ctx = ctx
			ended, err = get(sending, steps.SendPrompt, in)
			finished = true
		})
		t.watch(wanted, func() bool { return finished })
		if sandbox.CodeOf(err) != codeHostLost {
			return ended, err
		}
	}
	t.loaded.HostLost, in.HostLost = true, true
	return get(t.anywhere("Closing the transcript"), steps.SendPrompt, in)
}

// watch returns once the turn has finished. The guest keeps turn_timeout, since it alone knows how
// long it was paused; the timer here ends a guest that does not.
func (t *turn) watch(wanted workflow.Context, finished func() bool) {
	limit := time.Duration(t.record.Settings.Spec.TurnTimeout)
	if limit < 0 {
		limit = activityTimeout
	}
	again := time.Second
	for wait := limit + time.Minute; !finished() && !t.abandoned(); {
		cancelled := wanted.Err() != nil
		if cancelled { // again and again, as the prompt may still be on its way
			_ = t.end(sandbox.Cancelled)
			wait, again = again, min(2*again, probeEvery)
		}
		if soon, err := workflow.AwaitWithTimeout(t.ctx, wait, func() bool { return finished() || (!cancelled && wanted.Err() != nil) }); !soon && !cancelled && err == nil {
			_, wait = do(t.onHost("Checking on the guest").optional(), steps.ProbeGuest, t.record), probeEvery
		}
	}
	ctx, _ := workflow.NewDisconnectedContext(t.ctx)
	_ = workflow.Await(ctx, finished)
}

func (t *turn) end(reason sandbox.StopReason) error {
	if !t.reachable() {
		return nil
	}
	return do(t.onHost(api.StepEndingTurn).optional(), steps.EndTurn, steps.EndTurnInput{Thread: t.thread(), Reason: reason})
}

// save records the turn. Its receipt is for the request that sent it.
func (t *turn) save(ended steps.TurnEnd, saved steps.TurnCheckpoint) error {
	c := *t.loaded.Conversation
	sent := c.Sent
	record := ended.Record(c, saved, t.now())
	c.Stamp, c.Turns, c.Sent, c.Session, c.UpdatedAt = t.nextStamp(), c.Turns+1, nil, saved.Session, t.now()
	c.Title = cmp.Or(c.Title, sent.Title)
	if t.agent != nil {
		c.Last, c.Boot = sent.Loaded, t.record.Boot
	}
	if t.agent != nil && !ended.Untold {
		c.Told, c.Notice = t.record.Stamp.Epoch, ""
	}
	t.loaded.Conversation = &c
	t.noteMemory(sent.Loaded)
	t.outcome.Turn, t.outcome.Failure = c.Turns, failureOf(c.Turns, ended, saved)
	t.noteInexact(saved.Checkpoint, saved.Inexact)
	writes := steps.Writes{SandboxID: t.record.ID, Conversation: &c, Turn: &record}
	if sent.Origin == "" {
		writes.Request, writes.Receipt = sent.Request, &records.Receipt[wire.Result]{Digest: sent.Digest, Result: t.outcome.Result}
	}
	return do(t.inline("Recording the turn"), steps.Save, writes)
}

// explainStop puts one of an agent's own reasons for ending a turn in words.
func explainStop(reason sandbox.StopReason) string {
	inWords := map[sandbox.StopReason]string{
		sandbox.Refusal:         "the model declined to go on",
		sandbox.MaxTokens:       "the model ran out of tokens",
		sandbox.MaxTurnRequests: "the agent reached its limit of model calls",
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(inWords[reason], "the agent stopped"), reason)
}

func failureOf(n int, ended steps.TurnEnd, saved steps.TurnCheckpoint) *sandbox.Error {
	failure := &sandbox.Error{Code: sandbox.CodeFailed}
	switch reason := ended.StopReason; {
	case reason == sandbox.Cancelled:
		failure.Code, failure.Message = sandbox.CodeCancelled, fmt.Sprintf("turn %d was cancelled", n)
	case reason == sandbox.Interrupted:
		failure.Message = fmt.Sprintf("turn %d was interrupted: %s", n, cmp.Or(ended.Error, "the sandbox was stopped"))
	case reason == sandbox.TimedOut || reason == sandbox.AgentFailed:
		failure.Message = fmt.Sprintf("turn %d did not end well: %s", n, ended.Error)
	case reason != sandbox.EndTurn:
		failure.Message = fmt.Sprintf("turn %d was cut short: %s", n, explainStop(reason))
	case saved.Failure != "":
		failure.Step, failure.Message = api.StepCheckpointing, fmt.Sprintf("turn %d is recorded, but its checkpoint failed: %s", n, saved.Failure)
	default:
		return nil
	}
	return failure
}
