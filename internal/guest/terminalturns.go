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
	mu    sync.Mutex
	files *sessionlog.Follower
	// stillPolls counts the last polls at which neither the files nor the screen had changed. Unlike a clock, it
	// stands still while the sandbox is paused.
	stillPolls int
	// live is nil between turns.
	live *terminalTurn
	// stoppedFor, once set, is why a turn that does not finish has ended.
	stoppedFor *stopCause
}

// terminalTurn is a turn, and what is needed to end it.
type terminalTurn struct {
	*turn
	sessionID string
	// unattended ends the turn once it has run for turn_timeout with no viewer.
	unattended *pace.Watchdog
	// release undoes what beginning the turn did.
	release       func()
	openToolCalls map[string]bool
	answered      bool
}

const (
	sessionPollInterval = 100 * time.Millisecond
	// The interfaces are animated while they work. After pollsToSettle still polls, the last line of the files is taken
	// to be the turn's last. After pollsToEnd, a turn is over even if the files do not show that.
	pollsToSettle = 12
	pollsToEnd    = 100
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
			r.poll()
		case <-closed:
			return
		}
	}
}

func (r *terminalTurns) poll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stillPolls++
	r.readFiles()
	isHeld := r.terminal.conversation.server.holdingProcesses.Load()
	if isHeld || r.terminal.currentScreen().QuietFor() < sessionPollInterval {
		r.stillPolls = 0
	}
	if r.stillPolls == pollsToSettle {
		r.files.Settle(r.add)
	}
	// A tool call that is open may be a question, which waits for its answer.
	if r.live != nil && r.stillPolls >= pollsToEnd && len(r.live.openToolCalls) == 0 {
		r.endQuietTurn()
	}
	if r.live != nil && r.terminal.hasViewer() {
		r.live.unattended.Moved()
	}
}

// catchUp journals what the files have gained, and returns the turn that is then live, or nil.
func (r *terminalTurns) catchUp() *turn {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readFiles()
	if r.live == nil {
		return nil
	}
	return r.live.turn
}

// readFiles needs its caller to hold mu, as do all that it calls.
func (r *terminalTurns) readFiles() {
	if r.files.Read(r.add) {
		r.stillPolls = 0
	}
}

func (r *terminalTurns) endQuietTurn() {
	reason := sandbox.Cancelled
	if r.live.answered {
		reason = sandbox.EndTurn
	}
	r.end(sandbox.Event{Kind: sandbox.EventEnd, StopReason: reason})
}

// isOfConversation keeps out the session of another run of the agent's CLI, which one of its tools may have started.
// Only a prompt between two turns moves the conversation to another session.
func (r *terminalTurns) isOfConversation(news sessionlog.News) bool {
	if r.live != nil {
		return news.SessionID == r.live.sessionID
	}
	return news.Kind == sandbox.EventPrompt || news.SessionID == r.terminal.conversation.storedSession().ID
}

func (r *terminalTurns) add(news sessionlog.News) {
	if !r.isOfConversation(news) {
		return
	}
	switch news.Kind {
	case sandbox.EventEnd:
		r.end(news.Event)
	case sandbox.EventPrompt:
		// A parser ends the turns of its own file, but a session may have several files.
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
	r.live = &terminalTurn{
		turn:          t,
		sessionID:     news.SessionID,
		unattended:    unattended,
		release:       release,
		openToolCalls: map[string]bool{},
	}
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
	r.readFiles()
	r.files.Settle(r.add)
	r.end(sandbox.Event{Kind: sandbox.EventEnd, StopReason: sandbox.Interrupted, Text: "the agent's terminal was quit"})
}
