package guest

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

func (s *server) startTurn(ctx context.Context, in guestapi.TurnInput) (guestapi.Started, error) {
	c := s.conversation(in.Conversation)
	c.busy.Lock()
	defer c.busy.Unlock()
	earlier := c.turn.Load()
	if earlier != nil && earlier.number == in.Turn {
		return earlier.started, nil
	}
	if _, err := os.Stat(c.journalPath(in.Turn)); err == nil {
		return guestapi.Started{}, nil
	}
	if earlier != nil && earlier.number > in.Turn {
		return guestapi.Started{}, sandbox.CodeConflict.Errorf("turn %d is over", in.Turn)
	}
	earlier.stop(sandbox.Interrupted)
	if err := s.setGitToken(in.GitToken); err != nil {
		return guestapi.Started{}, err
	}
	a := c.agent.Load()
	if a == nil || !a.alive() {
		return guestapi.Started{}, errNotReady
	}
	return c.sendPrompt(a, in, s.isCommand(ctx, a, in.Prompt))
}

func (c *conversation) sendPrompt(a *agent, in guestapi.TurnInput, isCommand bool) (guestapi.Started, error) {
	a.routing.Lock()
	defer a.routing.Unlock()
	if c.hasOwnTurn() { // it has just begun, and comes first
		return guestapi.Started{}, errNotReady
	}
	blocks := []acp.Block{acp.Text(in.Prompt)}
	t, run, err := c.beginTurn(a, c.journalPath(in.Turn), in.Prompt, func(ctx context.Context, t *turn) sandbox.Event {
		return c.runPrompt(ctx, t, blocks)
	})
	if err != nil {
		return guestapi.Started{}, err
	}
	t.number, t.started.Withheld = in.Turn, isCommand
	if !isCommand {
		if jobs := c.takeEndedJobs(); len(jobs) > 0 {
			in.Preamble += guestapi.SystemNote(guestapi.DescribeEndedJobs(jobs))
		}
		if in.Preamble != "" {
			blocks = slices.Insert(blocks, 0, acp.Text(in.Preamble))
		}
	}
	a.activity.take()
	t.limit(in.Timeout)
	c.turn.Store(t)
	go run()
	return t.started, nil
}

// cancelGrace is how long an agent gets to answer session/cancel.
const cancelGrace = 3 * time.Second

// runPrompt returns the turn's last event.
func (c *conversation) runPrompt(ctx context.Context, t *turn, blocks []acp.Block) sandbox.Event {
	a := t.agent
	if session := a.attached().Session; c.stored().ID != session.ID {
		_ = c.setStored(session) // so that a checkpoint during a first turn has the session too
	}
	asking, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	tools := make(chan []int, 1)
	undisturbed := context.AfterFunc(ctx, func() {
		time.AfterFunc(cancelGrace, giveUp)
		tools <- c.cancelWork(asking, t)
	})
	params := acp.PromptParams{SessionID: a.sessionID, Prompt: blocks}
	result, err := acp.Call[acp.PromptResult](asking, a.conn, acp.MethodPrompt, params)
	finished := undisturbed()
	a.settle(asking, a.input.Launch.Linger)
	report := c.closeTurn(t)

	end := c.ending(t, result, report, err)
	if cause, ok := errors.AsType[stopped](context.Cause(ctx)); ok && !finished {
		end.StopReason, end.Text = cause.reason, cause.message
		c.endTools(t, <-tools)
	}
	c.remember(a, report, func(session *guestapi.Session) {
		if report.cleared {
			session.ClearedAt, session.Turn = t.number, t.number
		}
		// An agent may drop a prompt that it did not see through, and the transcript in front of it.
		_, refused := errors.AsType[*acp.Error](err)
		dropped := end.StopReason == sandbox.AgentFailed || end.StopReason == sandbox.Refusal
		sawThrough := finished && !dropped && !t.started.Withheld
		lacksNoOther := (err == nil || refused) && session.Turn == t.number-1
		if (sawThrough || lacksNoOther) && !c.diskFull() {
			session.Turn = t.number
		}
	})
	c.review(a, end)
	return end
}
