package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
)

// conversationVariable marks the processes of a conversation's agent.
const conversationVariable = "RESPAWN_CONVERSATION_ID"

// agent is a running agent process and the connection to it.
type agent struct {
	input  guestapi.AgentInput
	cmd    *exec.Cmd
	stdin  io.Closer
	conn   *acp.Conn
	stderr tail
	exited chan struct{}

	// idleTimer fires when the agent has not been used for idleTimeout.
	idleTimer   *time.Timer
	idleTimeout time.Duration

	canLoad  bool
	canSteer bool
	// takesImages says that a prompt may have image blocks.
	takesImages bool
	// acpSessionID names the session in requests. It stays the same when the agent moves on to
	// another session file, as after /clear, while the ID in attachment changes.
	acpSessionID string

	// updated gets a token for each update, unless it holds one already.
	updated  chan struct{}
	activity activity
	// listenerMu is held while listener takes an update, and while it is replaced.
	listenerMu sync.Mutex
	listener   func(acp.Update)
	// cancelled keeps a turn that is being ended from getting permission to run another tool.
	cancelled atomic.Bool
	// failuresInARow counts the last turns that ended in an error.
	failuresInARow atomic.Int32

	// mu guards the fields below.
	mu         sync.Mutex
	attachment guestapi.Attachment
	// helpers are the processes that the agent started to open its session, and has kept.
	helpers  []int
	lastUsed time.Time
}

// startAgent starts a process, which outlives ctx, and makes it the conversation's agent.
func (c *conversation) startAgent(ctx context.Context, in guestapi.AgentInput) (*agent, error) {
	ctx = context.WithoutCancel(ctx)
	env := c.agentEnv(in.Launch)
	a := &agent{
		input:       in,
		cmd:         c.server.newChild(ctx, env, c.server.resolveGuest(in.Launch.Command)...),
		exited:      make(chan struct{}),
		updated:     make(chan struct{}, 1),
		idleTimeout: agentIdleTimeout(env),
	}
	if err := a.start(ctx, c.server); err != nil {
		return nil, err
	}
	a.idleTimer = time.AfterFunc(a.idleTimeout, func() { c.stopAgentIfIdle(a) })
	c.agent.Store(a)
	return a, nil
}

// resolveGuest puts the guest's own path in the place of [agents.Guest].
func (s *server) resolveGuest(command []string) []string {
	if command[0] != agents.Guest {
		return command
	}
	return slices.Concat([]string{s.executable}, command[1:])
}

func (c *conversation) agentEnv(launch agents.Launch) map[string]string {
	env := c.server.childEnv(launch.Env)
	maps.Copy(env, launch.Secrets)
	env[conversationVariable] = c.id
	if launch.StateEnv != "" {
		env[launch.StateEnv] = c.agentHome()
	}
	return env
}

// start runs the agent's command, with an ACP connection on its standard input and output.
func (a *agent) start(ctx context.Context, s *server) error {
	stdin, stdinErr := a.cmd.StdinPipe()
	messageReader, messageWriter := io.Pipe()
	stdout, stdoutErr := s.newCapture(messageWriter)
	stderr, stderrErr := s.newCapture(&a.stderr)
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		return err
	}
	a.stdin = stdin
	a.cmd.Stdout = stdout.writer
	a.cmd.Stderr = stderr.writer
	a.conn = acp.NewConn(ctx, messageReader, stdin, a.handlers(s))
	go func() {
		<-a.conn.Done()
		_ = messageReader.Close()
	}()

	err := a.cmd.Start()
	// This also releases the pipes of a command that could not be started.
	go func() {
		_ = a.cmd.Wait() // ProcessState has the outcome
		stderr.finish()
		close(a.exited)
		stdout.finish()
		_ = messageWriter.Close()
	}()
	return err
}

// handlers returns what answers the agent's notifications and requests.
func (a *agent) handlers(s *server) map[string]acp.Handler {
	handleUpdate := func(_ context.Context, _ *acp.Conn, notification acp.Notification) (acp.Empty, error) {
		update := notification.Update
		if update.Kind == acp.Commands {
			s.storeSlashCommands(a.input.Launch.Name, update.Commands)
		}
		a.deliverUpdate(update)
		return acp.Empty{}, nil
	}
	return map[string]acp.Handler{
		acp.MethodUpdate:     acp.Handle(handleUpdate),
		acp.MethodClaude:     acp.Handle(a.activity.observeClaude),
		acp.MethodPermission: acp.Handle(a.grantPermission),
	}
}

func (a *agent) deliverUpdate(update acp.Update) {
	a.listenerMu.Lock()
	defer a.listenerMu.Unlock()
	forTranscript := a.activity.observe(update)
	if forTranscript && a.listener != nil {
		a.listener(update)
	}
	select {
	case a.updated <- struct{}{}:
	default:
	}
}

func (a *agent) setListener(listener func(acp.Update)) {
	a.listenerMu.Lock()
	defer a.listenerMu.Unlock()
	a.listener = listener
}

// grantPermission allows every tool, since the sandbox is the boundary. It allows it just once, if
// the agent offers that.
func (a *agent) grantPermission(_ context.Context, _ *acp.Conn, in acp.PermissionParams) (acp.PermissionResult, error) {
	var result acp.PermissionResult
	result.Outcome.Outcome = "cancelled"
	if a.cancelled.Load() {
		return result, nil
	}
	for _, option := range in.Options {
		noneChosen := result.Outcome.OptionID == ""
		if option.Kind == "allow_once" || (option.Kind == "allow_always" && noneChosen) {
			result.Outcome.Outcome = "selected"
			result.Outcome.OptionID = option.ID
		}
	}
	return result, nil
}

// maxSilenceWait bounds awaitSilence, for an agent that never falls silent.
const maxSilenceWait = 10 * time.Second

// awaitSilence waits until the agent has sent no update for so long.
func (a *agent) awaitSilence(ctx context.Context, silence time.Duration) {
	if silence == 0 {
		return
	}
	deadline := time.After(maxSilenceWait)
	for {
		select {
		case <-a.updated:
		case <-time.After(silence):
			return
		case <-deadline:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (a *agent) connected() bool {
	select {
	case <-a.conn.Done():
		return false
	default:
		return true
	}
}

// stop gives the agent a moment to end by itself before it kills its process group, and then ends its helpers.
func (a *agent) stop() {
	a.idleTimer.Stop()
	_ = a.stdin.Close()
	select {
	case <-a.exited:
	case <-time.After(time.Second):
		_ = killProcessGroup(a.cmd)
	}
	procs.End(func() []int { return stillAlive(a.processes()) }, time.Second)
}

// maxErrorShown is how much is shown of the error of an agent or its provider.
const maxErrorShown = 1500

// explainFailure returns the masked text of a call's error or, if the call failed because the agent
// has exited, of how it exited.
func (a *agent) explainFailure(err error, secrets *secrets) string {
	_, answered := errors.AsType[*acp.Error](err)
	hungUp := errors.Is(err, acp.ErrClosed) || !a.connected()
	if hungUp && !answered && !errors.Is(err, acp.ErrTooLong) {
		select {
		case <-a.exited:
			err = exitError(a.cmd.ProcessState, a.stderr.text(secrets))
		case <-time.After(time.Second):
		}
	}
	return secrets.maskAndTruncate(err.Error(), maxErrorShown)
}

const (
	exitCommandNotFound = 127
	exitKilled          = 128 + int(syscall.SIGKILL)
)

func exitError(state *os.ProcessState, stderr string) error {
	var message string
	switch code := exitCode(state); code {
	case exitCommandNotFound:
		message = "its command is not in the image"
	case exitKilled:
		message = "it was killed, perhaps for lack of memory"
	default:
		message = fmt.Sprintf("it exited %d", code)
	}
	if stderr == "" {
		return errors.New(message)
	}
	return errors.New(message + ": " + stderr)
}

func (a *agent) currentAttachment() guestapi.Attachment {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.attachment
}

func (a *agent) setAttachment(attachment guestapi.Attachment) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.attachment = attachment
}

// pid is also the id of the agent's process group and of its Unix session.
func (a *agent) pid() int { return a.cmd.Process.Pid }

// processes lists the agent and its helpers.
func (a *agent) processes() []int { return append([]int{a.pid()}, a.currentHelpers()...) }

// currentHelpers returns a slice that the caller must not change.
func (a *agent) currentHelpers() []int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.helpers
}

func (a *agent) setHelpers(helpers []int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.helpers = helpers
}
