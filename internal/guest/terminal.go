package guest

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/creack/pty"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guest/screen"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// terminal is an agent's own terminal interface on a conversation. While a conversation has one it has no other
// agent, since two would write to one session.
type terminal struct {
	conversation *conversation
	input        guestapi.TerminalInput
	turns        *terminalTurns
	// closed is closed once the program has ended and all that it did is in journals.
	closed chan struct{}

	// mu guards the fields below. All but lastViewer are set once.
	mu         sync.Mutex
	lastViewer string
	// cmd and screen are nil until the first viewer comes: a program asks its terminal questions as it starts.
	cmd    *exec.Cmd
	screen *screen.Screen
	// closedFor says why respawn has closed the terminal. It is nil if the program has ended by itself.
	closedFor *stopCause
	closing   bool
}

func (s *server) openTerminal(_ context.Context, in guestapi.TerminalInput) (guestapi.Attachment, error) {
	leave, err := s.gate.enterIfReady()
	if err != nil {
		return guestapi.Attachment{}, err
	}
	defer leave()
	if err := agents.CheckTerminal(sandbox.Agent{Name: sandbox.AgentName(in.Launch.Name)}); err != nil {
		return guestapi.Attachment{}, err
	}
	if err := s.setGitToken(in.GitToken); err != nil {
		return guestapi.Attachment{}, err
	}
	c := s.conversation(in.Conversation)
	c.callMu.Lock()
	defer c.callMu.Unlock()
	if c.terminal.Load() == nil && !c.hasUnnumberedJournal() {
		c.stopCurrentAgent()
		t := &terminal{conversation: c, input: in, closed: make(chan struct{})}
		t.turns = newTerminalTurns(t)
		c.terminal.Store(t)
	}
	return c.withChangesSincePrompt(guestapi.Attachment{}), nil
}

func (s *server) listTerminals(context.Context, guestapi.None) (guestapi.Terminals, error) {
	terminals := guestapi.Terminals{}
	for _, c := range s.allConversations() {
		if t := c.terminal.Load(); t != nil {
			terminals[c.id] = t.state()
		}
	}
	return terminals, nil
}

func (t *terminal) state() guestapi.TerminalState {
	switch {
	case t.hasViewer():
		return guestapi.TerminalAttached
	case t.turns.catchUp() != nil || t.conversation.hasUnnumberedJournal():
		return guestapi.TerminalWorking
	default:
		return guestapi.TerminalIdle
	}
}

// start runs the program for its first viewer. The caller holds mu.
func (t *terminal) start(size guestapi.Terminal, drop context.CancelCauseFunc) (*screen.Viewer, error) {
	cmd, err := t.newCommand(cmp.Or(size.Term, "xterm-256color"))
	if err != nil {
		return nil, err
	}
	controller, programSide, err := pty.Open()
	if err != nil {
		return nil, err
	}
	if err := t.conversation.server.startOnTerminal(cmd, controller, programSide, size); err != nil {
		_ = controller.Close()
		return nil, sandbox.CodeFailed.Errorf("the agent's terminal could not be started: %v", err)
	}
	var viewer *screen.Viewer
	t.cmd = cmd
	t.screen, viewer = screen.New(controller, size, drop)
	go t.turns.followUntil(t.closed)
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		t.finish()
	}()
	return viewer, nil
}

// newCommand writes the settings that the program needs, and returns its command.
func (t *terminal) newCommand(terminalType string) (*exec.Cmd, error) {
	c, launch := t.conversation, t.input.Launch
	env := c.agentEnv(launch)
	env["TERM"] = terminalType
	program := agents.TerminalFor(sandbox.AgentName(launch.Name), env, c.server.projectDir())
	settings := agents.Launch{ConfigDir: launch.ConfigDir, Settings: program.Settings}
	if err := c.applySettings(settings); err != nil {
		return nil, err
	}
	command := program.Command
	if session := c.storedSession(); session.ID != "" {
		command = slices.Concat(command, program.Resume, []string{session.ID})
	}
	return c.server.newChild(context.Background(), env, c.server.resolveGuest(command)...), nil
}

// currentScreen returns nil if there is no terminal, or its program has not started.
func (t *terminal) currentScreen() *screen.Screen {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen
}

// hasViewer is false for a nil terminal.
func (t *terminal) hasViewer() bool {
	shown := t.currentScreen()
	return shown != nil && shown.HasViewer()
}

// owns reports whether a process is the program or one of its helpers. It is false for a nil terminal.
func (t *terminal) owns(process procs.Process) bool {
	return t.currentScreen() != nil && process.Session == t.cmd.Process.Pid
}

func (t *terminal) processes() []int {
	var pids []int
	for _, process := range procs.All() {
		if t.owns(process) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// escapeKey interrupts a turn in each agent's interface, which then leaves its session in order.
const escapeKey = "\x1b"

// close ends the program and any turn that it is in, and returns once it has. The terminal may be nil.
func (t *terminal) close(cause stopCause) {
	if t == nil {
		return
	}
	t.mu.Lock()
	isFirst := !t.closing
	if isFirst {
		t.closing = true
		t.closedFor = &cause
	}
	shown := t.screen
	t.mu.Unlock()

	switch {
	case isFirst && shown == nil:
		t.release()
	case isFirst:
		t.endProgram(shown, cause)
	}
	<-t.closed
}

func (t *terminal) endProgram(shown *screen.Screen, cause stopCause) {
	c := t.conversation
	jobs := c.jobs(nil)
	var tools []int
	if live := t.turns.beginStopping(cause); live != nil {
		tools = c.turnProcesses(live)
		go func() { _, _ = shown.Write([]byte(escapeKey)) }() // a program that does not read blocks the write
		select {
		case <-live.done:
		case <-time.After(cancelGrace):
		}
	}
	procs.End(func() []int { return append(t.processes(), stillAlive(tools)...) }, quiesceGrace)
	c.noteEndedJobs(jobs, tools)
}

// finish follows the end of the program, whoever has ended it.
func (t *terminal) finish() {
	t.mu.Lock()
	t.closing = true
	t.mu.Unlock()
	procs.End(t.processes, time.Second)
	// The program may have renewed its login. If that cannot be noted the disk is full, which the next turn reports.
	_ = t.conversation.maskRefreshedLogins(t.input.Launch)
	t.turns.finish()
	t.screen.Close()
	t.release()
}

func (t *terminal) release() {
	t.conversation.terminal.CompareAndSwap(t, nil)
	close(t.closed)
}

const (
	// idleAfterQuiet is how long a terminal must have drawn nothing to count as idle. A prompt that was typed just
	// before its viewer left has reached the session by then.
	idleAfterQuiet = time.Second
	// maxQuietWait is for a terminal that is animated even when idle.
	maxQuietWait = 5 * time.Second
)

// giveWay closes a terminal that is idle and has no viewer, and reports whether it is gone. The terminal may be nil.
func (t *terminal) giveWay() (gone bool, err error) {
	if t == nil {
		return true, nil
	}
	shown := t.currentScreen()
	for began := time.Now(); ; time.Sleep(sessionPollInterval) {
		if t.hasViewer() {
			return false, guestapi.ErrAttached
		}
		isQuiet := shown == nil || shown.QuietFor() > idleAfterQuiet || time.Since(began) > maxQuietWait
		if t.turns.catchUp() != nil {
			return false, nil
		}
		if isQuiet {
			t.close(stopCause{reason: sandbox.Interrupted, message: "a prompt has taken its place"})
			return true, nil
		}
	}
}
