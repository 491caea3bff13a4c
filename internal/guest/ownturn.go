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

// An agent may work with no prompt, as when a background job wakes it. Such an "own turn" is
// journalled from its first word, and stays open until a worker has given it a number, so that there
// is never more than one without.

// unnumberedJournal returns the path of the journal that awaits a number, or "". The file's name is
// the turn's start, in microseconds of Unix time.
func (c *conversation) unnumberedJournal() string {
	entries, _ := os.ReadDir(c.privatePath("own")) // the folder is not there before the first own turn
	if len(entries) == 0 {
		return ""
	}
	return c.privatePath("own", entries[0].Name())
}

func (c *conversation) hasUnnumberedJournal() bool { return c.unnumberedJournal() != "" }

// beginOwnTurn is the agent's listener between turns, so its listenerMu is held.
func (c *conversation) beginOwnTurn(a *agent, update acp.Update) {
	if !showsModelAtWork(update) || c.hasUnnumberedJournal() {
		return
	}
	path := c.privatePath("own", strconv.FormatInt(time.Now().UnixMicro(), 10))
	t, run, err := c.beginTurn(a, path, guestapi.OwnTurnPrompt)
	if err != nil { // the sandbox is going down, and its session is saved as it is
		return
	}
	t.numbered = make(chan struct{})
	t.journal.addUpdate(update)
	c.unnumberedTurn.Store(t)
	go run(c.runOwnTurn)
	c.server.announceOwnTurn()
}

// announceOwnTurn wakes the calls of awaitOwnTurns.
func (s *server) announceOwnTurn() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ownTurnsBegun++
	close(s.nextOwnTurn)
	s.nextOwnTurn = make(chan struct{})
}

// runOwnTurn is the [turnWork] of a turn that the agent began.
func (c *conversation) runOwnTurn(ctx context.Context, t *turn) sandbox.Event {
	a := t.agent
	select {
	case <-t.numbered:
	case <-ctx.Done():
	case <-a.conn.Done():
	}
	c.awaitEndOfWork(ctx, a)
	finished := a.activity.hasFinished()
	cause, wasStopped := errors.AsType[stopCause](context.Cause(ctx))
	var cancelledPIDs []int
	if wasStopped {
		cancelledPIDs = c.requestCancel(context.WithoutCancel(ctx), t)
	}
	report := c.closeTurn(t)

	var err error
	if !finished && !wasStopped {
		err = errors.New("one of its processes ended")
	}
	end := c.endEvent(t, acp.PromptResult{}, report, err)
	if wasStopped {
		c.endTurnProcesses(t, cancelledPIDs)
		// Work that was finished before the stop keeps its own ending, unless its journal has failed.
		if !finished || cause.reason == sandbox.AgentFailed {
			end.StopReason = cause.reason
			end.Text = cause.message
		}
	}
	// numberOwnTurn adds the turn to the session, so only the session's id can change here.
	c.updateSession(a, report.sessionID, func(*guestapi.Session) {})
	c.stopAgentIfFailed(a, end)
	return end
}

// awaitEndOfWork returns when the agent has finished, when it no longer can, or when ctx ends.
func (c *conversation) awaitEndOfWork(ctx context.Context, a *agent) {
	for a.connected() && !a.activity.hasFinished() {
		if err := pace.Sleep(ctx, 100*time.Millisecond); err != nil {
			return
		}
		if !c.isHealthy(a) {
			return
		}
	}
}

func (s *server) awaitOwnTurns(ctx context.Context, seen int) (guestapi.OwnTurns, error) {
	s.mu.Lock()
	begun := s.ownTurnsBegun
	next := s.nextOwnTurn
	s.mu.Unlock()
	if begun <= seen {
		select {
		case <-next:
			begun++
		case <-ctx.Done():
			return guestapi.OwnTurns{}, ctx.Err()
		}
	}
	return guestapi.OwnTurns{Begun: begun, Waiting: s.unnumberedTurns()}, nil
}

// unnumberedTurns reads the disk, so it also finds the turns from before the guest started.
func (s *server) unnumberedTurns() []guestapi.OwnTurn {
	var turns []guestapi.OwnTurn
	folders, _ := os.ReadDir(s.privatePath("conversations")) // it is not there before the first conversation
	for _, folder := range folders {
		c := s.conversation(folder.Name())
		startMicros, err := strconv.ParseInt(filepath.Base(c.unnumberedJournal()), 10, 64)
		if err != nil { // this conversation has no such turn
			continue
		}
		turns = append(turns, guestapi.OwnTurn{
			Conversation: c.id,
			StartedAt:    time.UnixMicro(startMicros).UTC(),
			Session:      c.storedSession(),
			CWD:          s.projectDir(),
		})
	}
	return turns
}

func (s *server) numberOwnTurn(_ context.Context, in guestapi.NumberInput) (guestapi.None, error) {
	c := s.conversation(in.Conversation)
	c.callMu.Lock()
	defer c.callMu.Unlock()
	if a := c.agent.Load(); a != nil {
		// A turn that is beginning has its file before it is in c.unnumberedTurn, so this waits for it.
		a.listenerMu.Lock()
		defer a.listenerMu.Unlock()
	}
	path := c.unnumberedJournal()
	if path == "" || c.hasJournal(in.Turn) {
		return guestapi.None{}, nil
	}
	t := c.unnumberedTurn.Load() // nil for a turn from before the guest started
	events := endedFeed(path)
	if t != nil {
		events = t.journal.feed
	}
	if err := events.moveTo(c.journalPath(in.Turn)); err != nil {
		return guestapi.None{}, err
	}
	c.addTurnToSession(in.Turn)
	if t != nil {
		t.number = in.Turn
		t.stopAfter(in.Timeout)
		c.turn.Store(t)
		c.unnumberedTurn.Store(nil)
		close(t.numbered)
	}
	return guestapi.None{}, nil
}

// addTurnToSession notes that the session knows a turn, if it knows all those before.
func (c *conversation) addTurnToSession(number int) {
	advance := func(session *guestapi.Session) {
		if session.Turn == number-1 {
			session.Turn = number
		}
	}
	if a := c.agent.Load(); a != nil {
		c.updateSession(a, "", advance)
		return
	}
	session := c.storedSession()
	if session.ID == "" {
		return
	}
	advance(&session)
	_ = c.storeSession(session) // if this fails, the agent is later given the turn from the transcript
}
