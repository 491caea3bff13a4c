package guest

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// turn is a prompt that was sent to an agent, or work that the agent began by itself.
type turn struct {
	number  int
	agent   *agent
	journal *journal
	cancel  context.CancelCauseFunc
	done    chan struct{}
	started guestapi.Started
	// earlier are the processes from before the turn, which ending it leaves alone.
	earlier []int
	// numbered is closed once a turn that the agent began has its number.
	numbered chan struct{}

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

func timedOut(limit sandbox.Duration) stopped {
	return stopped{sandbox.TimedOut, fmt.Sprintf("the turn did not end within turn_timeout (%s)", limit)}
}

// live is false for a nil turn.
func (t *turn) live() bool {
	if t == nil {
		return false
	}
	select {
	case <-t.done:
		return false
	default:
		return true
	}
}

// stop returns once the turn has ended.
func (t *turn) stop(reason sandbox.StopReason) {
	if t.live() {
		t.cancel(stopped{reason: reason})
		<-t.done
	}
}

func (c *conversation) journalPath(turn int) string { return c.notes("journal", strconv.Itoa(turn)) }

// beginTurn opens a journal and sends the agent's updates there. The caller holds the agent's
// routing, and runs the function that is returned.
func (c *conversation) beginTurn(a *agent, path, prompt string, work func(context.Context, *turn) sandbox.Event) (*turn, func(), error) {
	leave, err := c.gate.enter(true)
	if err != nil {
		return nil, nil, err
	}
	events, err := newFeed(path)
	if err != nil {
		leave()
		return nil, nil, err
	}
	life, cancel := context.WithCancelCause(context.Background())
	t := &turn{agent: a, cancel: cancel, done: make(chan struct{}), earlier: procs.PIDs(), steered: map[string]bool{}}
	t.journal = newJournal(events, c.secrets, func(err error) { cancel(stopped{sandbox.AgentFailed, err.Error()}) })
	t.journal.add(sandbox.Event{Kind: sandbox.EventPrompt, Text: prompt})
	a.listener = t.journal.record
	return t, func() {
		defer cancel(nil)
		end := work(life, t)
		a.keep()
		leave()
		t.journal.finish(end)
		close(t.done)
	}, nil
}

// limit ends the turn once it has run for so long.
func (t *turn) limit(timeout sandbox.Duration) {
	expired, stop := withLimit(context.Background(), timeout, timedOut(timeout))
	go func() {
		defer stop(nil)
		select {
		case <-expired.Done():
			t.cancel(context.Cause(expired))
		case <-t.done:
		}
	}()
}

// cancelWork asks the agent to stop. It returns the turn's processes, from before they lose their parent.
func (c *conversation) cancelWork(ctx context.Context, t *turn) []int {
	tools := c.startedBy(t)
	t.agent.cancelled.Store(true)
	go func() { _ = t.agent.conn.Cancel(ctx, t.agent.sessionID) }() // an agent that does not read blocks the write
	return tools
}

// closeTurn takes nothing more into a turn. What the agent does from here on is a turn of its own.
func (c *conversation) closeTurn(t *turn) workReport {
	t.steering.Lock()
	t.closed = true
	t.steering.Unlock()
	a := t.agent
	a.routing.Lock()
	defer a.routing.Unlock()
	a.listener = nil
	if a.input.Launch.Wakes && !a.cancelled.Load() {
		a.listener = func(update acp.Update) { c.beginOwnTurn(a, update) }
	}
	return a.activity.take()
}

// startedBy lists the agent's processes that are not from before a turn.
func (c *conversation) startedBy(t *turn) []int {
	return slices.DeleteFunc(c.family(t.agent), func(pid int) bool { return slices.Contains(t.earlier, pid) })
}

// endTools ends the agent too, since some of the turn's processes may be its own parts.
func (c *conversation) endTools(t *turn, tools []int) {
	tools = slices.Concat(tools, c.startedBy(t))
	c.dismiss(t.agent, tools...)
	procs.End(func() []int { return stillAlive(tools) }, time.Second)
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
		params := acp.PromptParams{SessionID: t.agent.sessionID, Prompt: []acp.Block{acp.Text(in.Text)}}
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
