package guest

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// startTurn sends a prompt at most once, even if the guest has restarted since the first call.
func (s *server) startTurn(ctx context.Context, in guestapi.TurnInput) (guestapi.Started, error) {
	c := s.conversation(in.Conversation)
	c.callMu.Lock()
	defer c.callMu.Unlock()
	previous := c.turn.Load()
	if previous != nil && previous.number == in.Turn {
		return previous.started, nil
	}
	if c.hasJournal(in.Turn) {
		return guestapi.Started{}, nil
	}
	if previous != nil && previous.number > in.Turn {
		return guestapi.Started{}, sandbox.CodeConflict.Errorf("turn %d is over", in.Turn)
	}
	previous.stop(sandbox.Interrupted)
	if err := s.setGitToken(in.GitToken); err != nil {
		return guestapi.Started{}, err
	}
	a := c.agent.Load()
	if a == nil || !a.connected() {
		return guestapi.Started{}, errNotReady
	}
	s.mendGitBeforeTurn(ctx)
	isSlashCommand := s.isSlashCommand(ctx, a, in.Prompt)
	s.maskFiles(in.Files)
	saved, err := s.savePromptFiles(in.Files)
	if err != nil {
		return guestapi.Started{}, err
	}
	return c.sendPrompt(a, in, saved, isSlashCommand)
}

func (c *conversation) sendPrompt(
	a *agent, in guestapi.TurnInput, saved []sandbox.FileInfo, isSlashCommand bool,
) (guestapi.Started, error) {
	a.listenerMu.Lock()
	defer a.listenerMu.Unlock()
	if c.hasUnnumberedJournal() { // the agent has just begun a turn of its own, which comes first
		return guestapi.Started{}, errNotReady
	}
	t, run, err := c.beginTurn(a, c.journalPath(in.Turn), in.Prompt, saved...)
	if err != nil {
		return guestapi.Started{}, err
	}
	t.number = in.Turn
	t.started.Withheld = isSlashCommand
	blocks := c.promptBlocks(in, saved, isSlashCommand)
	a.activity.takeReport() // what the agent has reported so far is not about this turn
	t.stopAfter(in.Timeout)
	c.turn.Store(t)
	go run(func(ctx context.Context, t *turn) sandbox.Event { return c.runPrompt(ctx, t, blocks) })
	return t.started, nil
}

// isSlashCommand reports whether the prompt is one. A slash command alone has its preamble withheld.
func (t *turn) isSlashCommand() bool { return t.started.Withheld }

// promptBlocks puts the preamble, the news of ended jobs and the files in front of the prompt. A slash command
// gets none of them, since it must come first.
func (c *conversation) promptBlocks(in guestapi.TurnInput, saved []sandbox.FileInfo, isSlashCommand bool) []acp.Block {
	prompt := acp.Text(in.Prompt)
	if isSlashCommand {
		return []acp.Block{prompt}
	}
	preamble := in.Preamble
	if jobs := c.takeEndedJobs(); len(jobs) > 0 {
		preamble += guestapi.SystemNote(guestapi.DescribeEndedJobs(jobs))
	}
	var blocks []acp.Block
	if preamble != "" {
		blocks = append(blocks, acp.Text(preamble))
	}
	blocks = append(blocks, fileBlocks(in.Files, saved)...)
	if len(in.Files) > 0 && strings.TrimSpace(in.Prompt) == "" { // providers refuse a blank block
		return blocks
	}
	return append(blocks, prompt)
}

// cancelGrace is how long an agent gets to answer session/cancel.
const cancelGrace = 3 * time.Second

// runPrompt is the [turnWork] of a prompt.
func (c *conversation) runPrompt(ctx context.Context, t *turn, blocks []acp.Block) sandbox.Event {
	a := t.agent
	session := a.currentAttachment().Session
	if c.storedSession().ID != session.ID {
		_ = c.storeSession(session) // a checkpoint during a first turn then has the session too
	}

	// When the turn is stopped, the agent is asked to cancel, and the call waits cancelGrace longer.
	callCtx, abandonCall := context.WithCancel(context.WithoutCancel(ctx))
	defer abandonCall()
	cancelledPIDs := make(chan []int, 1)
	preventCancel := context.AfterFunc(ctx, func() {
		time.AfterFunc(cancelGrace, abandonCall)
		cancelledPIDs <- c.requestCancel(callCtx, t)
	})
	params := acp.PromptParams{SessionID: a.acpSessionID, Prompt: blocks}
	result, err := acp.Call[acp.PromptResult](callCtx, a.conn, acp.MethodPrompt, params)
	wasCancelled := !preventCancel()
	a.awaitSilence(callCtx, a.input.Launch.Linger)
	report := c.closeTurn(t)

	end := c.endEvent(t, result, report, err)
	cause, wasStopped := errors.AsType[stopCause](context.Cause(ctx))
	if wasStopped && wasCancelled {
		end.StopReason = cause.reason
		end.Text = cause.message
		c.endTurnProcesses(t, <-cancelledPIDs)
	}
	c.updateSession(a, report.sessionID, func(session *guestapi.Session) {
		if report.cleared {
			session.ClearedAt = t.number
			session.Turn = t.number
		}
		if t.isKnownTo(*session, end.StopReason, wasCancelled, err) && !c.server.diskFull() {
			session.Turn = t.number
		}
	})
	c.stopAgentIfFailed(a, end)
	return end
}

// isKnownTo reports whether a session can be taken to know this turn and all before it. callErr is
// the error of the call that sent the prompt.
//
// An agent may drop a prompt that it did not see through, and with it the preamble that had the
// turns which the session lacked. So such a turn counts only if the session lacked no other, and the
// agent did answer the call. The same goes for a slash command, which has no preamble.
func (t *turn) isKnownTo(session guestapi.Session, reason sandbox.StopReason, wasCancelled bool, callErr error) bool {
	sawItThrough := !wasCancelled && reason != sandbox.AgentFailed && reason != sandbox.Refusal
	if sawItThrough && !t.isSlashCommand() {
		return true
	}
	_, answeredWithError := errors.AsType[*acp.Error](callErr)
	answered := callErr == nil || answeredWithError
	return answered && session.Turn == t.number-1
}
