package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/acp"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/procs"
	"github.com/respawn/respawn/sandbox"
)

// turn is a prompt that was sent to an agent.
type turn struct {
	number  int
	agent   *agent
	journal *journal
	cancel  context.CancelCauseFunc
	done    chan struct{}

	// steering keeps the turn from ending between a message's delivery and its place in the journal.
	steering sync.Mutex
	steered  map[string]bool
	closed   bool
}

// stopped is the cause of a turn that respawn ends.
type stopped struct {
	reason  sandbox.StopReason
	message string
}

func (s stopped) Error() string { return s.message }

func (t *turn) live() bool {
	select {
	case <-t.done:
		return false
	default:
		return true
	}
}

func (t *turn) stop(reason sandbox.StopReason) {
	t.cancel(stopped{reason: reason})
	<-t.done
}

func (c *conversation) journalPath(turn int) string { return c.notes("journal", strconv.Itoa(turn)) }

func (s *server) startTurn(ctx context.Context, in guestapi.TurnInput) (guestapi.None, error) {
	c := s.conversation(in.Conversation)
	c.busy.Lock()
	defer c.busy.Unlock()
	if _, err := os.Stat(c.journalPath(in.Turn)); err == nil {
		return guestapi.None{}, nil
	}
	if earlier := c.turn.Load(); earlier != nil && earlier.number > in.Turn {
		return guestapi.None{}, sandbox.CodeConflict.Errorf("turn %d is over", in.Turn)
	} else if earlier != nil {
		earlier.stop(sandbox.Interrupted)
	}
	if err := s.setGitToken(in.GitToken); err != nil {
		return guestapi.None{}, err
	}
	leave, err := s.gate.enter(true)
	if err != nil {
		return guestapi.None{}, err
	}
	a := c.agent.Load()
	if a == nil || !a.alive() {
		leave()
		return guestapi.None{}, errNotReady
	}
	events, err := newFeed(c.journalPath(in.Turn))
	if err != nil {
		leave()
		return guestapi.None{}, err
	}
	life, cancel := withLimit(context.WithoutCancel(ctx), in.Timeout,
		stopped{sandbox.TimedOut, fmt.Sprintf("the turn did not end within turn_timeout (%s)", in.Timeout)})
	t := &turn{number: in.Turn, agent: a, cancel: cancel, done: make(chan struct{}), steered: map[string]bool{}}
	t.journal = newJournal(events, s.secrets, func(err error) { cancel(stopped{sandbox.AgentFailed, err.Error()}) })
	t.journal.add(sandbox.Event{Kind: sandbox.EventPrompt, Text: in.Prompt})
	c.turn.Store(t)
	go func() {
		defer cancel(nil)
		end := c.runTurn(life, t, in)
		leave()
		t.journal.finish(end)
		close(t.done)
	}()
	return guestapi.None{}, nil
}

// cancelGrace is how long an agent gets to answer session/cancel.
const cancelGrace = 3 * time.Second

// runTurn returns the turn's last event.
func (c *conversation) runTurn(ctx context.Context, t *turn, in guestapi.TurnInput) sandbox.Event {
	a, attachment, earlier := t.agent, t.agent.attached(), procs.PIDs()
	a.listener.Store(new(func(n acp.Notification) { t.journal.record(n.Update) }))
	defer a.listener.Store(nil)

	asking, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	tools := make(chan []int, 1)
	undisturbed := context.AfterFunc(ctx, func() {
		tools <- c.startedSince(a, earlier) // before the agent's tools lose their parent
		time.AfterFunc(cancelGrace, giveUp)
		_ = a.conn.Cancel(asking, attachment.Session.ID)
	})
	params := acp.PromptParams{SessionID: attachment.Session.ID, Prompt: []acp.Block{acp.Text(in.Prompt)}}
	if in.Preamble != "" {
		params.Prompt = slices.Insert(params.Prompt, 0, acp.Text(in.Preamble))
	}
	result, err := acp.Call[acp.PromptResult](asking, a.conn, acp.MethodPrompt, params)
	finished := undisturbed()
	t.steering.Lock()
	t.closed = true
	t.steering.Unlock()
	a.settle(asking, a.input.Launch.Linger)

	end := sandbox.Event{Kind: sandbox.EventEnd, StopReason: cmp.Or(sandbox.StopReason(result.StopReason), sandbox.EndTurn), Usage: sandbox.Usage{
		InputTokens: result.Usage.InputTokens, OutputTokens: result.Usage.OutputTokens, CachedTokens: result.Usage.CachedReadTokens,
	}}
	if cause, ok := errors.AsType[stopped](context.Cause(ctx)); ok && !finished {
		end.StopReason, end.Text = cause.reason, cause.message
		c.endTools(a, slices.Concat(<-tools, c.startedSince(a, earlier)))
	} else if err != nil {
		end.StopReason, end.Text = sandbox.AgentFailed, "the agent failed: "+a.explain(err, c.secrets)
	}
	// An agent may drop a prompt that it did not see through, and the transcript in front of it.
	_, refused := errors.AsType[*acp.Error](err)
	if (err == nil && finished) || ((err == nil || refused) && attachment.Session.Turn == t.number-1) {
		attachment.Session.Turn, attachment.Reason = t.number, ""
		a.attach(attachment)
		_ = c.setStored(attachment.Session) // without it, the transcript makes up for this turn
	}
	a.idle.Reset(agentIdleTime)
	return end
}

// startedSince lists the agent's processes that are not among the earlier ones.
func (c *conversation) startedSince(a *agent, earlier []int) []int {
	family := procs.Family(a.cmd.Process.Pid, conversationVariable+"="+c.id)
	return slices.DeleteFunc(family, func(pid int) bool { return slices.Contains(earlier, pid) })
}

// endTools ends the agent too, since some of those processes may be its own parts.
func (c *conversation) endTools(a *agent, tools []int) {
	c.agent.CompareAndSwap(a, nil)
	a.stop()
	procs.End(func() (left []int) {
		for _, p := range procs.All() {
			if slices.Contains(tools, p.PID) {
				left = append(left, p.PID)
			}
		}
		return left
	}, time.Second)
}

func (s *server) followTurn(ctx context.Context, id guestapi.TurnID, _ io.Reader, output io.Writer) error {
	c := s.conversation(id.Conversation)
	c.busy.Lock() // a turn that is starting has its file before it is known
	t := c.turn.Load()
	c.busy.Unlock()
	if t != nil && t.number == id.Turn {
		return t.journal.feed.follow(ctx, output)
	}
	return (&feed{path: c.journalPath(id.Turn)}).follow(ctx, output)
}

func (s *server) endTurn(_ context.Context, in guestapi.EndTurnInput) (guestapi.None, error) {
	t := s.conversation(in.Conversation).turn.Load()
	if t == nil || t.number != in.Turn {
		return guestapi.None{}, sandbox.CodeNotFound.Errorf("turn %d is not under way", in.Turn)
	}
	t.stop(in.Reason)
	return guestapi.None{}, nil
}

func (s *server) steer(ctx context.Context, in guestapi.SteerInput) (int, error) {
	t := s.conversation(in.Conversation).turn.Load()
	if t == nil || !t.agent.canSteer {
		return 0, nil
	}
	t.steering.Lock()
	defer t.steering.Unlock()
	if !t.steered[in.ID] && !t.closed {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		params := acp.PromptParams{SessionID: t.agent.attached().Session.ID, Prompt: []acp.Block{acp.Text(in.Text)}}
		params.Meta.Steering.IdleBehavior = acp.PromptRequired
		result, _ := acp.Call[acp.SteerResult](ctx, t.agent.conn, acp.MethodSteer, params) // a refusal makes it the next turn
		if t.steered[in.ID] = result.Outcome == acp.Injected; t.steered[in.ID] {
			t.journal.add(sandbox.Event{Kind: sandbox.EventSteer, Text: in.Text})
		}
	}
	if !t.steered[in.ID] {
		return 0, nil
	}
	return t.number, nil
}
