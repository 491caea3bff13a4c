package guest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// An agent may work with no prompt, as when a background job wakes it. Such a turn is journalled
// from its first word, and stays open until a worker has given it a number, so that there is never
// more than one without.

// ownJournal returns the journal of the turn that awaits a number, or "". Its name is its start.
func (c *conversation) ownJournal() string {
	entries, _ := os.ReadDir(c.notes("own")) // there has been none
	if len(entries) == 0 {
		return ""
	}
	return c.notes("own", entries[0].Name())
}

func (c *conversation) hasOwnTurn() bool { return c.ownJournal() != "" }

// beginOwnTurn is the listener between turns, so the agent's routing is held.
func (c *conversation) beginOwnTurn(a *agent, update acp.Update) {
	if !isWork(update) || c.hasOwnTurn() {
		return
	}
	path := c.notes("own", strconv.FormatInt(time.Now().UnixMicro(), 10))
	t, run, err := c.beginTurn(a, path, guestapi.OwnTurnPrompt, c.runOwnTurn)
	if err != nil { // the sandbox is going down, and its session is saved as it is
		return
	}
	t.numbered = make(chan struct{})
	t.journal.record(update)
	c.own.Store(t)
	go run()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.ownTurns++
	close(c.ownTurnBegan)
	c.ownTurnBegan = make(chan struct{})
}

// runOwnTurn returns the turn's last event.
func (c *conversation) runOwnTurn(ctx context.Context, t *turn) sandbox.Event {
	a := t.agent
	select {
	case <-t.numbered:
	case <-ctx.Done():
	case <-a.conn.Done():
	}
	for a.alive() && !a.activity.atRest() && pace.Sleep(ctx, 100*time.Millisecond) == nil {
		if !c.sound(a) {
			break
		}
	}
	finished := a.activity.atRest()
	cause, wasStopped := errors.AsType[stopped](context.Cause(ctx))
	var tools []int
	if wasStopped {
		tools = c.cancelWork(context.WithoutCancel(ctx), t)
	}
	report := c.closeTurn(t)

	var err error
	if !finished && !wasStopped {
		err = errors.New("one of its processes ended")
	}
	end := c.ending(t, acp.PromptResult{}, report, err)
	if wasStopped {
		c.endTools(t, tools)
		if !finished || cause.reason == sandbox.AgentFailed {
			end.StopReason, end.Text = cause.reason, cause.message
		}
	}
	c.remember(a, report, func(*guestapi.Session) {})
	c.review(a, end)
	return end
}

func (s *server) awaitOwnTurns(ctx context.Context, seen int) (guestapi.OwnTurns, error) {
	s.mu.Lock()
	begun, next := s.ownTurns, s.ownTurnBegan
	s.mu.Unlock()
	if begun <= seen {
		select {
		case <-next:
			begun++
		case <-ctx.Done():
			return guestapi.OwnTurns{}, ctx.Err()
		}
	}
	found := guestapi.OwnTurns{Begun: begun}
	folders, _ := os.ReadDir(s.private("conversations")) // there has been none
	for _, folder := range folders {
		c := s.conversation(folder.Name())
		if micros, err := strconv.ParseInt(filepath.Base(c.ownJournal()), 10, 64); err == nil {
			found.Waiting = append(found.Waiting, guestapi.OwnTurn{
				Conversation: c.id, StartedAt: time.UnixMicro(micros).UTC(), Session: c.stored(), CWD: s.project(),
			})
		}
	}
	return found, nil
}

func (s *server) numberOwnTurn(_ context.Context, in guestapi.NumberInput) (guestapi.None, error) {
	c := s.conversation(in.Conversation)
	c.busy.Lock()
	defer c.busy.Unlock()
	if a := c.agent.Load(); a != nil { // a turn that is beginning has its file before it is known
		a.routing.Lock()
		defer a.routing.Unlock()
	}
	path := c.ownJournal()
	if _, err := os.Stat(c.journalPath(in.Turn)); err == nil || path == "" {
		return guestapi.None{}, nil
	}
	t := c.own.Load()
	events := &feed{path: path} // it is from before the guest started
	if t != nil {
		events = t.journal.feed
	}
	if err := events.moveTo(c.journalPath(in.Turn)); err != nil {
		return guestapi.None{}, err
	}
	c.addTurnToSession(in.Turn)
	if t != nil {
		t.number = in.Turn
		t.limit(in.Timeout)
		c.turn.Store(t)
		c.own.Store(nil)
		close(t.numbered)
	}
	return guestapi.None{}, nil
}

// addTurnToSession notes that the session has a turn, if it has all those before.
func (c *conversation) addTurnToSession(turn int) {
	advance := func(session *guestapi.Session) {
		if session.Turn == turn-1 {
			session.Turn = turn
		}
	}
	if a := c.agent.Load(); a != nil {
		c.remember(a, workReport{}, advance)
	} else if session := c.stored(); session.ID != "" {
		advance(&session)
		_ = c.setStored(session) // without it, the transcript makes up for this turn
	}
}
