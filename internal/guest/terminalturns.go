package guest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/agents/sessionlog"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// terminalTurns makes own turns of what is done in a terminal. No protocol tells of that, so it follows the
// agent's session files.
type terminalTurns struct {
	terminal *terminal

	// mu guards the fields below.
	mu         sync.Mutex
	files      *sessionlog.Follower
	lastGrowth time.Time
	// live is nil between turns.
	live *terminalTurn
	// stoppedFor, once set, is why a turn that does not finish has ended.
	stoppedFor *stopCause
}

// terminalTurn is a turn, and what is needed to end it.
type terminalTurn struct {
	*turn
	// unattended ends the turn once it has run for turn_timeout with no viewer.
	unattended *pace.Watchdog
	// release undoes what beginning the turn did.
	release       func()
	openToolCalls map[string]bool
	answered      bool
}

const (
	sessionPollInterval = 100 * time.Millisecond
	// settleAfter is how long the files must be still before their last line is taken to be the last.
	settleAfter = 500 * time.Millisecond
	// endAfterQuiet ends a turn whose end the files do not show. The interfaces are animated while they work.
	endAfterQuiet = 10 * time.Second
)

func newTerminalTurns(t *terminal) *terminalTurns {
	agent := sandbox.AgentName(t.input.Launch.Name)
	return &terminalTurns{terminal: t, files: sessionlog.Follow(agent, t.conversation.agentHome())}
}

func (r *terminalTurns) followUntil(closed <-chan struct{}) {
	ticker := time.NewTicker(sessionPollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			r.catchUp()
		case <-closed:
			return
		}
	}
}

// catchUp journals what the files have gained, and returns the turn that is then live, or nil.
func (r *terminalTurns) catchUp() *turn {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.files.Read(r.add) {
		r.lastGrowth = time.Now()
	}
	if r.live != nil && time.Since(r.lastGrowth) > settleAfter {
		r.files.Settle(r.add)
	}
	if r.live != nil && r.hasFallenQuiet() {
		r.endQuietTurn()
	}
	if r.live == nil {
		return nil
	}
	if r.terminal.hasViewer() {
		r.live.unattended.Moved()
	}
	return r.live.turn
}

// hasFallenQuiet is false for a turn with a tool call open, which may be a question that waits for its answer.
func (r *terminalTurns) hasFallenQuiet() bool {
	quietFor := min(time.Since(r.lastGrowth), r.terminal.currentScreen().QuietFor())
	return len(r.live.openToolCalls) == 0 && quietFor > endAfterQuiet
}

func (r *terminalTurns) endQuietTurn() {
	reason := sandbox.Cancelled
	if r.live.answered {
		reason = sandbox.EndTurn
	}
	r.end(sandbox.Event{Kind: sandbox.EventEnd, StopReason: reason})
}

// add needs its caller to hold mu, as do begin and end.
func (r *terminalTurns) add(news sessionlog.News) {
	switch news.Kind {
	case sandbox.EventEnd:
		r.end(news.Event)
	case sandbox.EventPrompt:
		// A turn that is live here is one of another session, which the user has left.
		r.end(sandbox.Event{Kind: sandbox.EventEnd, StopReason: sandbox.Cancelled})
		r.begin(news, news.Text)
	default:
		if r.live == nil {
			r.begin(news, guestapi.OwnTurnPrompt)
		}
		if r.live != nil {
			r.live.add(news.Event)
		}
	}
}

func (t *terminalTurn) add(event sandbox.Event) {
	t.answered = true
	if event.Kind == sandbox.EventTool {
		t.openToolCalls[event.Tool.ID] = true
		if toolHasEnded(event.Tool.Status) {
			delete(t.openToolCalls, event.Tool.ID)
		}
	}
	t.journal.addWhole(event)
}

func (r *terminalTurns) begin(news sessionlog.News, prompt string) {
	c, input := r.terminal.conversation, r.terminal.input
	c.ownTurnMu.Lock()
	defer c.ownTurnMu.Unlock()
	r.noteSession(news)
	t, ctx, err := c.openTurn(c.newUnnumberedJournal(), c.server.secrets.maskAndTruncate(prompt, maxTextBytes))
	if err != nil { // the disk is full, and the session is saved as it is
		return
	}
	leave := c.server.gate.enterAnyway()
	timedOut := stopCause{
		reason:  sandbox.TimedOut,
		message: fmt.Sprintf("the turn went on for turn_timeout (%s) with nobody attached", input.TurnTimeout),
	}
	ctx, unattended := pace.Watch(ctx, time.Duration(input.TurnTimeout), timedOut)
	// The only sure way to stop a turn is to end its program.
	keepTerminal := context.AfterFunc(ctx, func() {
		cause, _ := errors.AsType[stopCause](context.Cause(ctx))
		r.terminal.close(cause)
	})
	release := func() {
		keepTerminal()
		t.cancel(nil)
		leave()
	}
	r.live = &terminalTurn{turn: t, unattended: unattended, release: release, openToolCalls: map[string]bool{}}
	c.unnumberedTurn.Store(t)
	c.server.announceOwnTurn()
}

// noteSession makes the session in which a turn begins the conversation's. The caller holds ownTurnMu.
func (r *terminalTurns) noteSession(news sessionlog.News) {
	c, input := r.terminal.conversation, r.terminal.input
	session := c.storedSession()
	switch {
	case session.ID == news.SessionID:
		return
	case session.ID == "":
		session = guestapi.Session{Agent: input.Launch.Name, Turn: input.KnownTurns, ClearedAt: input.KnownTurns}
	case news.Cleared:
		session.ClearedAt = session.Turn + len(c.unnumberedJournals())
	}
	session.ID = news.SessionID
	_ = c.storeSession(session) // if this fails, the agent is later given the turn from the transcript
}

func (r *terminalTurns) end(end sandbox.Event) {
	t := r.live
	if t == nil {
		return
	}
	r.live = nil
	if r.stoppedFor != nil && end.StopReason != sandbox.EndTurn {
		end.StopReason = r.stoppedFor.reason
		end.Text = r.stoppedFor.message
	}
	end.Text = r.terminal.conversation.server.secrets.maskAndTruncate(end.Text, maxErrorShown)
	t.release()
	t.journal.finish(end)
	close(t.done)
}

// beginStopping notes why the program is about to be ended, and returns the live turn, or nil.
func (r *terminalTurns) beginStopping(cause stopCause) *turn {
	live := r.catchUp()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stoppedFor = &cause
	return live
}

// finish is for when the program has ended. It journals the last of the files, and ends a turn that was cut off.
func (r *terminalTurns) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files.Read(r.add)
	r.files.Settle(r.add)
	r.end(sandbox.Event{Kind: sandbox.EventEnd, StopReason: sandbox.Interrupted, Text: "the agent's terminal was quit"})
}
