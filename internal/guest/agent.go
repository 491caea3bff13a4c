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
	"strings"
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
	input    guestapi.AgentInput
	cmd      *exec.Cmd
	stdin    io.Closer
	conn     *acp.Conn
	stderr   tail
	exited   chan struct{}
	idle     *time.Timer
	idleTime time.Duration

	canLoad, canSteer bool
	// sessionID is the one that ACP knows the session by.
	sessionID string

	// heard gets a token for each notification.
	heard    chan struct{}
	activity activity
	// routing is held while listener takes an update, and while it is replaced.
	routing  sync.Mutex
	listener func(acp.Update)
	// cancelled keeps a turn that is being ended from getting leave to run another tool.
	cancelled atomic.Bool
	// failures counts the last turns in a row that ended in an error.
	failures atomic.Int32

	mu         sync.Mutex
	attachment guestapi.Attachment
	// parts are the processes that the agent started to open its session, and has kept.
	parts  []int
	usedAt time.Time
}

func (c *conversation) startAgent(ctx context.Context, in guestapi.AgentInput) (*agent, error) {
	launch := in.Launch
	env := c.variables(launch.Env)
	maps.Copy(env, launch.Secrets)
	env[conversationVariable] = c.id
	if launch.StateEnv != "" {
		env[launch.StateEnv] = c.home()
	}
	command := slices.Clone(launch.Command)
	if command[0] == agents.Guest {
		command[0] = c.self
	}
	a := &agent{input: in, exited: make(chan struct{}), heard: make(chan struct{}, 1), idleTime: idleTime(env)}
	life := context.WithoutCancel(ctx)
	a.cmd = c.command(life, env, command...)
	if err := a.spawn(life, c.server); err != nil {
		return nil, err
	}
	a.idle = time.AfterFunc(a.idleTime, func() { c.retire(a) })
	c.agent.Store(a)
	hello, err := acp.Call[acp.InitializeResult](ctx, a.conn, acp.MethodInitialize, acp.InitializeParams{ProtocolVersion: acp.Version})
	if err == nil && hello.ProtocolVersion != acp.Version {
		err = fmt.Errorf("it speaks ACP version %d, not %d", hello.ProtocolVersion, acp.Version)
	}
	a.canLoad, a.canSteer = hello.AgentCapabilities.LoadSession, hello.Meta.Steering.Supported
	return a, err
}

func (a *agent) spawn(ctx context.Context, s *server) error {
	stdin, stdinErr := a.cmd.StdinPipe()
	updates, toUpdates := io.Pipe()
	stdout, stdoutErr := s.newCapture(toUpdates)
	stderr, stderrErr := s.newCapture(&a.stderr)
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		return err
	}
	a.stdin, a.cmd.Stdout, a.cmd.Stderr = stdin, stdout.writer, stderr.writer
	a.conn = acp.NewConn(ctx, updates, stdin, map[string]acp.Handler{
		acp.MethodUpdate: acp.Handle(func(_ context.Context, _ *acp.Conn, n acp.Notification) (acp.Empty, error) {
			if n.Update.Kind == acp.Commands {
				s.keepCommands(a.input.Launch.Name, n.Update.Commands)
			}
			a.update(n.Update)
			return acp.Empty{}, nil
		}),
		acp.MethodClaude:     acp.Handle(a.activity.observeClaude),
		acp.MethodPermission: acp.Handle(a.permit),
	})
	go func() {
		<-a.conn.Done()
		_ = updates.Close()
	}()
	err := a.cmd.Start()
	go func() {
		_ = a.cmd.Wait() // ProcessState has the outcome
		stderr.finish()
		close(a.exited)
		stdout.finish()
		_ = toUpdates.Close()
	}()
	return err
}

func (a *agent) update(update acp.Update) {
	a.routing.Lock()
	defer a.routing.Unlock()
	if a.activity.observe(update) && a.listener != nil {
		a.listener(update)
	}
	select {
	case a.heard <- struct{}{}:
	default:
	}
}

func (a *agent) listen(listener func(acp.Update)) {
	a.routing.Lock()
	defer a.routing.Unlock()
	a.listener = listener
}

// permit allows every tool: the sandbox is the boundary.
func (a *agent) permit(_ context.Context, _ *acp.Conn, in acp.PermissionParams) (result acp.PermissionResult, _ error) {
	result.Outcome.Outcome = "cancelled"
	if a.cancelled.Load() {
		return result, nil
	}
	for _, option := range in.Options {
		if option.Kind == "allow_once" || (option.Kind == "allow_always" && result.Outcome.OptionID == "") {
			result.Outcome.Outcome, result.Outcome.OptionID = "selected", option.ID
		}
	}
	return result, nil
}

// settle waits until the agent has sent nothing for a time.
func (a *agent) settle(ctx context.Context, quiet time.Duration) {
	if quiet == 0 {
		return
	}
	for deadline := time.After(10 * time.Second); ; {
		select {
		case <-a.heard:
			continue
		case <-time.After(quiet):
		case <-deadline:
		case <-ctx.Done():
		}
		return
	}
}

func (a *agent) alive() bool {
	select {
	case <-a.conn.Done():
		return false
	default:
		return true
	}
}

// stop lets the agent end by itself for a moment, then kills its process group and its parts.
func (a *agent) stop() {
	a.idle.Stop()
	_ = a.stdin.Close()
	select {
	case <-a.exited:
	case <-time.After(time.Second):
		_ = syscall.Kill(-a.cmd.Process.Pid, syscall.SIGKILL)
	}
	procs.End(func() []int { return stillAlive(a.processes()) }, time.Second)
}

// explain adds to a call's error how the agent ended, if that is why it failed.
func (a *agent) explain(err error, secrets *secrets) string {
	_, answered := errors.AsType[*acp.Error](err)
	hungUp := errors.Is(err, acp.ErrClosed) || !a.alive()
	if hungUp && !answered && !errors.Is(err, acp.ErrTooLong) {
		select {
		case <-a.exited:
			err = exitError(a.cmd.ProcessState, a.stderr.text(secrets))
		case <-time.After(time.Second):
		}
	}
	return clip(secrets.masks().String(err.Error()), 1500)
}

func exitError(state *os.ProcessState, stderr string) error {
	message := fmt.Sprintf("it exited %d", exitCode(state))
	switch exitCode(state) {
	case 127:
		message = "its command is not in the image"
	case 128 + int(syscall.SIGKILL):
		message = "it was killed, perhaps for lack of memory"
	}
	return errors.New(strings.TrimSuffix(message+": "+stderr, ": "))
}

func (a *agent) attached() guestapi.Attachment {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.attachment
}

func (a *agent) attach(attachment guestapi.Attachment) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.attachment = attachment
}

// processes lists the agent and its parts.
func (a *agent) processes() []int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return append([]int{a.cmd.Process.Pid}, a.parts...)
}

func (a *agent) setParts(parts []int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.parts = parts
}
