// Package scripted is a small ACP agent that needs no model, and is built into the guest. It keeps
// its sessions in files, as real agents do, and knows nothing but what they hold.
//
// It reads a prompt line by line. A line that starts with "!" is run by sh as a tool call, and one
// that starts with "&" as a background job, whose end wakes the agent to say its output. A line
// with "codeword" and a "?" is answered with every word in capitals that has followed "codeword"
// or "codeword is" in the session, and so is one that starts with "Summarize". "model?" is answered
// with its model, "images?" with the checksum of each image in the session, and all else with "Noted."
package scripted

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/sandbox"
)

// Run serves one client until it hangs up.
func Run(ctx context.Context, stdin io.Reader, stdout io.WriteCloser) {
	a := &agent{home: os.Getenv("SCRIPTED_HOME"), model: cmp.Or(os.Getenv("SCRIPTED_MODEL"), "none")}
	conn := acp.NewConn(ctx, stdin, stdout, map[string]acp.Handler{
		acp.MethodInitialize: acp.Handle(a.initialize),
		acp.MethodNew:        acp.Handle(a.newSession),
		acp.MethodLoad:       acp.Handle(a.loadSession),
		acp.MethodPrompt:     acp.Handle(a.prompt),
		acp.MethodCancel:     acp.Handle(a.cancel),
		acp.MethodSteer:      acp.Handle(a.steer),
	})
	<-conn.Done()
}

// agent has one session at a time.
type agent struct {
	home  string
	model string

	// mu guards the fields below.
	mu        sync.Mutex
	sessionID string
	cwd       string
	history   []entry
	// pendingLines are those that the live turn has yet to act on.
	pendingLines []string
	// cancelTurn is nil between turns.
	cancelTurn context.CancelFunc
}

func (a *agent) initialize(context.Context, *acp.Conn, acp.InitializeParams) (acp.InitializeResult, error) {
	result := acp.InitializeResult{ProtocolVersion: acp.Version, AgentCapabilities: acp.Capabilities{LoadSession: true}}
	result.AgentCapabilities.Prompt.Image = true
	result.Meta.Steering.Supported = true
	return result, nil
}

func (a *agent) prompt(ctx context.Context, conn *acp.Conn, in acp.PromptParams) (acp.PromptResult, error) {
	turnCtx, cancelTurn := context.WithCancel(ctx)
	defer cancelTurn()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cancelTurn = cancelTurn
	defer func() { a.cancelTurn = nil }()
	a.pendingLines = nil
	if err := a.receive(in.Prompt); err != nil {
		return acp.PromptResult{}, err
	}

	var answers []string
	for len(a.pendingLines) > 0 { // steering may add lines while a tool runs
		line := strings.TrimSpace(a.pendingLines[0])
		a.pendingLines = a.pendingLines[1:]
		answer, err := a.act(turnCtx, conn, line)
		if turnCtx.Err() != nil {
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
	if err := a.say(ctx, conn, reply); err != nil {
		return acp.PromptResult{}, err
	}
	return acp.PromptResult{StopReason: string(sandbox.EndTurn)}, nil
}

// receive adds every block to the session, and queues the lines of the last one: those before it are
// only context. The caller holds mu.
func (a *agent) receive(blocks []acp.Block) error {
	for i, block := range blocks {
		if err := a.addToSession(entry{Kind: acp.UserMessage, Text: block.Text, Image: block.Data}); err != nil {
			return err
		}
		if i == len(blocks)-1 {
			a.pendingLines = append(a.pendingLines, strings.Split(block.Text, "\n")...)
		}
	}
	return nil
}

// say adds a message to the session, and sends it. The caller holds mu.
func (a *agent) say(ctx context.Context, conn *acp.Conn, text string) error {
	if err := a.addToSession(entry{Kind: acp.AgentMessage, Text: text}); err != nil {
		return err
	}
	return conn.Update(ctx, a.sessionID, acp.TextUpdate(acp.AgentMessage, text))
}

func (a *agent) cancel(context.Context, *acp.Conn, acp.SessionParams) (acp.Empty, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cancelTurn != nil {
		a.cancelTurn()
	}
	return acp.Empty{}, nil
}

func (a *agent) steer(_ context.Context, _ *acp.Conn, in acp.PromptParams) (acp.SteerResult, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cancelTurn == nil {
		return acp.SteerResult{Outcome: acp.PromptRequired}, nil
	}
	if err := a.receive(in.Prompt); err != nil {
		return acp.SteerResult{}, err
	}
	return acp.SteerResult{Outcome: acp.Injected}, nil
}
