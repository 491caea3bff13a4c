// Package scripted is a small ACP agent that needs no model. It keeps its sessions in files, as
// real agents do, and knows nothing but what they hold.
//
// It reads a prompt line by line. A line that starts with "!" is run by sh as a tool call, and one
// that starts with "&" as a background job, whose end wakes the agent to say its output. A line
// with "codeword" and a "?" is answered with every word in capitals that has followed "codeword"
// or "codeword is" in the session, and so is one that starts with "Summarize". "model?" is answered
// with its model, and all else with "Noted."
package scripted

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/sandbox"
)

// Run serves one client until it hangs up.
func Run(ctx context.Context, stdin io.Reader, stdout io.WriteCloser) {
	a := &agent{home: os.Getenv("SCRIPTED_HOME"), model: cmp.Or(os.Getenv("SCRIPTED_MODEL"), "none")}
	<-acp.NewConn(ctx, stdin, stdout, map[string]acp.Handler{
		acp.MethodInitialize: acp.Handle(a.initialize),
		acp.MethodNew:        acp.Handle(a.newSession),
		acp.MethodLoad:       acp.Handle(a.load),
		acp.MethodPrompt:     acp.Handle(a.prompt),
		acp.MethodCancel:     acp.Handle(a.cancel),
		acp.MethodSteer:      acp.Handle(a.steer),
	}).Done()
}

// agent has one session at a time.
type agent struct {
	home, model string

	mu      sync.Mutex
	session string
	cwd     string
	history []line
	// pending has the lines that the live turn has yet to act on, and stop ends that turn.
	pending []string
	stop    context.CancelFunc
}

// line is one line of a session file.
type line struct {
	Kind acp.UpdateKind `json:"kind"`
	Text string         `json:"text"`
}

func (a *agent) initialize(context.Context, *acp.Conn, acp.InitializeParams) (acp.InitializeResult, error) {
	result := acp.InitializeResult{ProtocolVersion: acp.Version, AgentCapabilities: acp.Capabilities{LoadSession: true}}
	result.Meta.Steering.Supported = true
	return result, nil
}

func (a *agent) newSession(_ context.Context, _ *acp.Conn, in acp.SessionParams) (acp.SessionResult, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.session, a.cwd, a.history = uuid.NewString(), in.CWD, nil
	return acp.SessionResult{SessionID: a.session}, nil
}

func (a *agent) load(ctx context.Context, conn *acp.Conn, in acp.SessionParams) (acp.Empty, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.session, a.cwd, a.history = in.SessionID, in.CWD, nil
	data, err := os.ReadFile(a.file())
	if err != nil {
		return acp.Empty{}, acp.NotFound(in.SessionID)
	}
	for text := range bytes.Lines(data) {
		var l line
		if err := json.Unmarshal(text, &l); err != nil {
			return acp.Empty{}, fmt.Errorf("the session file is damaged: %w", err)
		}
		a.history = append(a.history, l)
		if err := conn.Update(ctx, a.session, acp.Say(l.Kind, l.Text)); err != nil {
			return acp.Empty{}, err
		}
	}
	return acp.Empty{}, nil
}

func (a *agent) file() string {
	return filepath.Join(a.home, "sessions", filepath.Base(a.session)+".jsonl")
}

// remember adds a line to the session. The caller holds mu.
func (a *agent) remember(l line) error {
	a.history = append(a.history, l)
	if err := os.MkdirAll(filepath.Dir(a.file()), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(a.file(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(l), file.Close())
}

// hear remembers every block and acts on the last: those before it are context. The caller holds mu.
func (a *agent) hear(blocks []acp.Block) error {
	for i, block := range blocks {
		if err := a.remember(line{acp.UserMessage, block.Text}); err != nil {
			return err
		}
		if i == len(blocks)-1 {
			a.pending = append(a.pending, strings.Split(block.Text, "\n")...)
		}
	}
	return nil
}

func (a *agent) prompt(ctx context.Context, conn *acp.Conn, in acp.PromptParams) (acp.PromptResult, error) {
	turn, stop := context.WithCancel(ctx)
	defer stop()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stop, a.pending = stop, nil
	defer func() { a.stop = nil }()
	if err := a.hear(in.Prompt); err != nil {
		return acp.PromptResult{}, err
	}
	var answers []string
	for len(a.pending) > 0 {
		next := strings.TrimSpace(a.pending[0])
		a.pending = a.pending[1:]
		answer, err := a.act(turn, conn, next)
		if turn.Err() != nil {
			return acp.PromptResult{StopReason: string(sandbox.Cancelled)}, nil
		}
		if err != nil {
			return acp.PromptResult{}, err
		}
		if answer != "" {
			answers = append(answers, answer)
		}
	}
	reply := cmp.Or(strings.Join(answers, "\n"), "Noted.")
	if err := a.remember(line{acp.AgentMessage, reply}); err != nil {
		return acp.PromptResult{}, err
	}
	return acp.PromptResult{StopReason: string(sandbox.EndTurn)}, conn.Update(ctx, a.session, acp.Say(acp.AgentMessage, reply))
}

func (a *agent) act(ctx context.Context, conn *acp.Conn, request string) (string, error) {
	lower := strings.ToLower(request)
	switch {
	case strings.HasPrefix(request, "!"):
		return a.shell(ctx, conn, strings.TrimSpace(request[1:]))
	case strings.HasPrefix(request, "&"):
		go a.job(context.WithoutCancel(ctx), conn, a.cwd, strings.TrimSpace(request[1:]))
	case strings.Contains(lower, "codeword") && strings.Contains(lower, "?"):
		return a.recall("I remember ", ", "), nil
	case strings.HasPrefix(lower, "summarize"):
		return a.recall("The user gave codeword ", ", codeword "), nil
	case strings.Contains(lower, "model?"):
		return a.model, nil
	}
	return "", nil
}

var codeword = regexp.MustCompile(`[Cc]odeword(?: is)?:? ([A-Z][A-Z0-9-]*)\b`)

func (a *agent) recall(opening, separator string) string {
	var words []string
	for _, l := range a.history {
		for _, match := range codeword.FindAllStringSubmatch(l.Text, -1) {
			if !slices.Contains(words, match[1]) {
				words = append(words, match[1])
			}
		}
	}
	if len(words) == 0 {
		return "I know of none."
	}
	return opening + strings.Join(words, separator) + "."
}

// shell lets go of mu while the command runs, so that the turn can be steered and cancelled.
func (a *agent) shell(ctx context.Context, conn *acp.Conn, command string) (string, error) {
	call := sandbox.ToolCall{ID: uuid.NewString(), Title: command, Kind: "execute", Status: sandbox.InProgress}
	if err := conn.Update(ctx, a.session, acp.ToolNews(acp.ToolCall, call)); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir, cmd.WaitDelay = a.cwd, 100*time.Millisecond // a background process keeps the pipe open
	a.mu.Unlock()
	output, err := cmd.CombinedOutput()
	a.mu.Lock()
	result := sandbox.ToolCall{ID: call.ID, Status: sandbox.Completed, Output: string(output)}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		result.Status, result.Output = sandbox.Failed, result.Output+err.Error()
	}
	return strings.TrimSpace(result.Output), conn.Update(ctx, a.session, acp.ToolNews(acp.ToolUpdate, result))
}

// job runs in a session of its own, as the tools of real agents do.
func (a *agent) job(ctx context.Context, conn *acp.Conn, dir, command string) {
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setsid: true}
	output, _ := cmd.CombinedOutput() // the output says how it went
	report := "The job has ended: " + strings.TrimSpace(string(output))
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.remember(line{acp.AgentMessage, report}) == nil {
		_ = conn.Update(ctx, a.session, acp.Say(acp.AgentMessage, report)) // the client has left
	}
}

func (a *agent) cancel(context.Context, *acp.Conn, acp.SessionParams) (acp.Empty, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stop != nil {
		a.stop()
	}
	return acp.Empty{}, nil
}

func (a *agent) steer(_ context.Context, _ *acp.Conn, in acp.PromptParams) (acp.SteerResult, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stop == nil {
		return acp.SteerResult{Outcome: acp.PromptRequired}, nil
	}
	return acp.SteerResult{Outcome: acp.Injected}, a.hear(in.Prompt)
}
