package guest

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// turn is a prompt that was sent to an agent, or work that the agent began by itself.
type turn struct {
	number int
	// agent is nil for a turn in a terminal.
	agent   *agent
	journal *journal
	// started is the answer to StartTurn, which a retry of that call gets too.
	started guestapi.Started
	// earlierPIDs are the processes from before the turn, which ending it leaves alone.
	earlierPIDs []int

	// cancel takes a stopCause.
	cancel context.CancelCauseFunc
	// done is closed once the journal has its last event.
	done chan struct{}
	// numbered is closed once a turn that the agent began has its number.
	numbered chan struct{}

	// steerMu guards the fields below. It keeps the turn from ending between the delivery of a
	// message and its entry in the journal.
	steerMu        sync.Mutex
	steeredIDs     map[string]bool
	steeringClosed bool
}

// stopCause says why respawn, and not the agent, ends a turn.
type stopCause struct {
	reason  sandbox.StopReason
	message string
}

func (s stopCause) Error() string { return s.message }

// describe says what has happened, also where the reason needs no message in a transcript.
func (s stopCause) describe() string {
	switch {
	case s.message != "":
		return s.message
	case s.reason == sandbox.Cancelled:
		return "its turn was cancelled"
	default:
		return "the sandbox's processes were ended"
	}
}

// live reports whether the turn has yet to end. It is false for a nil turn.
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

// stop returns once the turn has ended. The turn may be nil.
func (t *turn) stop(reason sandbox.StopReason) {
	if t.live() {
		t.cancel(stopCause{reason: reason})
		<-t.done
	}
}

// stopAfter ends the turn once it has run for so long.
func (t *turn) stopAfter(timeout sandbox.Duration) {
	timedOut := stopCause{
		reason:  sandbox.TimedOut,
		message: fmt.Sprintf("the turn did not end within turn_timeout (%s)", timeout),
	}
	timer, stopTimer := withRunningTimeout(context.Background(), timeout, timedOut)
	go func() {
		defer stopTimer()
		select {
		case <-timer.Done():
			t.cancel(context.Cause(timer))
		case <-t.done:
		}
	}()
}

func (c *conversation) journalPath(number int) string {
	return c.privatePath("journal", strconv.Itoa(number))
}

// hasJournal is true for the newest turn alone, whose journal replaces the one before.
func (c *conversation) hasJournal(number int) bool {
	_, err := os.Stat(c.journalPath(number))
	return err == nil
}

// turnWork sees a turn through, and returns its last event. Its context ends with a stopCause.
type turnWork func(context.Context, *turn) sandbox.Event

// openTurn starts a turn's journal at path. The context ends with a stopCause when the turn is to stop.
func (c *conversation) openTurn(path, prompt string, files ...sandbox.FileInfo) (*turn, context.Context, error) {
	events, err := addFeed(path)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	fail := func(err error) { cancel(stopCause{reason: sandbox.AgentFailed, message: err.Error()}) }
	t := &turn{
		journal:     newJournal(events, c.server.secrets, fail),
		earlierPIDs: procs.PIDs(),
		cancel:      cancel,
		done:        make(chan struct{}),
		numbered:    make(chan struct{}),
		steeredIDs:  map[string]bool{},
	}
	t.journal.addEvent(sandbox.Event{Kind: sandbox.EventPrompt, Text: prompt, Files: files})
	return t, ctx, nil
}

// beginTurn opens a journal at path, in the place of any other in its folder, and sends the agent's updates there.
// The caller holds the agent's listenerMu, and must call run, which does the work and then ends the turn.
func (c *conversation) beginTurn(
	a *agent, path, prompt string, files ...sandbox.FileInfo,
) (t *turn, run func(turnWork), err error) {
	leave, err := c.server.gate.enterIfReady()
	if err != nil {
		return nil, nil, err
	}
	if err := makeEmptyDir(filepath.Dir(path)); err != nil {
		leave()
		return nil, nil, err
	}
	t, ctx, err := c.openTurn(path, prompt, files...)
	if err != nil {
		leave()
		return nil, nil, err
	}
	t.agent = a
	a.listener = t.journal.addUpdate

	run = func(work turnWork) {
		defer t.cancel(nil)
		end := work(ctx, t)
		c.server.mendGitAfterTurn(end.StopReason)
		a.resetIdleTimer()
		leave()
		t.journal.finish(end)
		close(t.done)
	}
	return t, run, nil
}

func (s *server) followJournal(ctx context.Context, id guestapi.TurnID, _ io.Reader, output io.Writer) error {
	c := s.conversation(id.Conversation)
	// A turn that is starting has its file before it is in c.turn, so this waits for the start to finish.
	c.callMu.Lock()
	t := c.turn.Load()
	c.callMu.Unlock()
	if t != nil && t.number == id.Turn {
		return t.journal.feed.follow(ctx, output)
	}
	return endedFeed(c.journalPath(id.Turn)).follow(ctx, output)
}

func (s *server) endTurn(_ context.Context, in guestapi.EndTurnInput) (guestapi.None, error) {
	t := s.conversation(in.Conversation).turn.Load()
	if t == nil || t.number != in.Turn {
		return guestapi.None{}, sandbox.CodeNotFound.Errorf("turn %d is not under way", in.Turn)
	}
	t.stop(in.Reason)
	return guestapi.None{}, nil
}
