package scripted

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/charmbracelet/x/ansi"

	"github.com/respawn/respawn/internal/agents/acp"
)

// RunTerminal is the agent's own terminal interface: each line is a prompt, until Ctrl-D. It goes on with the
// session of that id, or for "" starts a new one.
func RunTerminal(ctx context.Context, sessionID string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	shown := &page{}
	go shown.redrawOnResize()
	conn := connectToOwnAgent(ctx, shown.addUpdate)

	method := acp.MethodLoad
	if sessionID == "" {
		method = acp.MethodNew
	}
	if _, err := acp.Call[acp.Empty](ctx, conn, method, acp.SessionParams{SessionID: sessionID, CWD: dir}); err != nil {
		return err
	}
	shown.redraw()
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		shown.add("> " + lines.Text())
		prompt := acp.PromptParams{Prompt: []acp.Block{acp.Text(lines.Text())}}
		if _, err := acp.Call[acp.PromptResult](ctx, conn, acp.MethodPrompt, prompt); err != nil {
			return err
		}
		shown.redraw()
	}
	return lines.Err()
}

func connectToOwnAgent(ctx context.Context, onUpdate func(acp.Update)) *acp.Conn {
	agentInput, toAgent := io.Pipe()
	fromAgent, agentOutput := io.Pipe()
	go Run(ctx, agentInput, agentOutput)
	handleUpdate := func(_ context.Context, _ *acp.Conn, notification acp.Notification) (acp.Empty, error) {
		onUpdate(notification.Update)
		return acp.Empty{}, nil
	}
	return acp.NewConn(ctx, fromAgent, toAgent, map[string]acp.Handler{acp.MethodUpdate: acp.Handle(handleUpdate)})
}

// page is all that has been said.
type page struct {
	mu   sync.Mutex
	text string
}

func (p *page) add(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text += line + "\n"
}

func (p *page) addUpdate(update acp.Update) {
	if update.Kind == acp.UserMessage {
		p.add("> " + update.Text())
	}
	if update.Kind == acp.AgentMessage {
		p.add(update.Text())
	}
}

func (p *page) redraw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, _ = fmt.Fprint(os.Stdout, ansi.CursorHomePosition, ansi.EraseEntireScreen, p.text, "scripted> ")
}

func (p *page) redrawOnResize() {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	for range resized {
		p.redraw()
	}
}
