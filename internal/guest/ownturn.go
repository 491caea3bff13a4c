package guest

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// An agent may work with no prompt of respawn's, as when a background job wakes it or someone types in its
// terminal. Such an "own turn" is journalled from its first word, and a worker then gives it a number. One that
// comes through ACP stays open until then. A terminal cannot be held back, so several of its turns may wait.

// unnumberedJournals returns the paths of the journals that await a number, oldest first. A file's name is
// its turn's start, in microseconds of Unix time.
func (c *conversation) unnumberedJournals() []string {
	entries, _ := os.ReadDir(c.privatePath("own")) // the folder is not there before the first own turn
	var paths []string
	for _, entry := range entries {
		paths = append(paths, c.privatePath("own", entry.Name()))
	}
	return paths
}

func (c *conversation) hasUnnumberedJournal() bool { return len(c.unnumberedJournals()) > 0 }

// newUnnumberedJournal returns the path for an own turn that begins now.
func (c *conversation) newUnnumberedJournal() string {
	return c.privatePath("own", strconv.FormatInt(time.Now().UnixMicro(), 10))
}

// beginOwnTurn is the agent's listener between turns, so its listenerMu is held.
func (c *conversation) beginOwnTurn(a *agent, update acp.Update) {
	c.ownTurnMu.Lock()
	defer c.ownTurnMu.Unlock()
	if !showsModelAtWork(update) || c.hasUnnumberedJournal() {
		return
	}
	t, run, err := c.beginTurn(a, c.newUnnumberedJournal(), guestapi.OwnTurnPrompt)
	if err != nil { // the sandbox is going down, and its session is saved as it is
		return
	}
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
		if next, waits := s.conversation(folder.Name()).nextOwnTurn(); waits {
			turns = append(turns, next)
		}
	}
	return turns
}

// nextOwnTurn describes the oldest turn that awaits a number, if any does.
func (c *conversation) nextOwnTurn() (next guestapi.OwnTurn, waits bool) {
	c.ownTurnMu.Lock()
	defer c.ownTurnMu.Unlock()
	paths := c.unnumberedJournals()
	if len(paths) == 0 {
		return guestapi.OwnTurn{}, false
	}
	startMicros, _ := strconv.ParseInt(filepath.Base(paths[0]), 10, 64) // the guest has named it
	next = guestapi.OwnTurn{
		Conversation: c.id,
		StartedAt:    time.UnixMicro(startMicros).UTC(),
		Session:      c.storedSession(),
		CWD:          c.server.projectDir(),
	}
	if prompt := promptOfJournal(paths[0]); prompt != guestapi.OwnTurnPrompt {
		next.Origin = sandbox.OriginAttach
		next.Title = transcript.Title(prompt)
	}
	return next, true
}

// promptOfJournal takes a journal whose first event is lost for one that no prompt began.
func promptOfJournal(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return guestapi.OwnTurnPrompt
	}
	defer file.Close()
	var first sandbox.Event
	if err := json.NewDecoder(file).Decode(&first); err != nil {
		return guestapi.OwnTurnPrompt
	}
	return first.Text
}

// numberOwnTurn numbers the oldest turn that waits.
func (s *server) numberOwnTurn(_ context.Context, in guestapi.NumberInput) (guestapi.None, error) {
	c := s.conversation(in.Conversation)
	c.callMu.Lock()
	defer c.callMu.Unlock()
	c.ownTurnMu.Lock()
	defer c.ownTurnMu.Unlock()
	paths := c.unnumberedJournals()
	if len(paths) == 0 || c.hasJournal(in.Turn) {
		return guestapi.None{}, nil
	}
	if err := s.setGitToken(in.GitToken); err != nil {
		return guestapi.None{}, err
	}
	// It is nil for a turn from before the guest started, and a turn that has a later one behind it has ended.
	t := c.unnumberedTurn.Load()
	isNewest := len(paths) == 1
	events := endedFeed(paths[0])
	if t != nil && isNewest {
		events = t.journal.feed
	}
	if err := events.moveTo(c.journalPath(in.Turn)); err != nil {
		return guestapi.None{}, err
	}
	c.addTurnToSession(in.Turn)
	if !isNewest {
		s.announceOwnTurn()
	} else if t != nil {
		c.makeCurrent(t, in)
	}
	return guestapi.None{}, nil
}

// makeCurrent makes an own turn the one that is followed and ended by its number.
func (c *conversation) makeCurrent(t *turn, in guestapi.NumberInput) {
	t.number = in.Turn
	if t.agent != nil { // a terminal times its own turns
		t.stopAfter(in.Timeout)
	}
	c.turn.Store(t)
	c.unnumberedTurn.Store(nil)
	close(t.numbered)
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
