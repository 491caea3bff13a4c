package guest

import (
	"context"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/sandbox"
)

// activity is what an agent has said of its own work, beyond the words of a transcript.
type activity struct {
	mu sync.Mutex
	// reportsState is set once the agent has said whether it is working, as Claude Code and Codex do.
	reportsState, working bool
	heardAt               time.Time
	openCalls             map[string]bool
	report                workReport
}

// workReport is the part of that which is about one turn.
type workReport struct {
	answered bool
	failed   bool
	// failure is the provider's message.
	failure string
	usage   sandbox.Usage
	// sessionID, if set, is the session that the agent now writes to, and cleared says that it
	// began that one with no memory.
	sessionID string
	cleared   bool
}

// maxFailure is more than is shown of a provider's message, so that a secret is whole when it is masked.
const maxFailure = 32 << 10

// observe reports whether an update belongs in a transcript.
func (w *activity) observe(update acp.Update) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if state := update.Meta.Codex.ThreadStatus.Type; state != "" {
		w.setState(state)
		w.report.failed = state == acp.CodexFailed
	}
	// Codex passes a provider's error off as a message, with no id, and ends the turn as usual.
	if w.report.failed && !w.working && update.Kind == acp.AgentMessage && update.MessageID == "" {
		w.report.failure = clip(w.report.failure+update.Text(), maxFailure)
		return false
	}
	switch {
	case update.Status == sandbox.Completed || update.Status == sandbox.Failed:
		delete(w.openCalls, update.ToolID)
	case update.Kind == acp.ToolCall && w.openCalls != nil:
		w.openCalls[update.ToolID] = true
	}
	if isWork(update) || update.Kind == acp.ToolUpdate {
		w.heardAt = time.Now()
	}
	w.report.answered = w.report.answered || update.Kind == acp.AgentMessage || update.Kind == acp.ToolCall
	return true
}

// isWork reports whether an update shows the model at work. News of an earlier tool call does not.
func isWork(update acp.Update) bool {
	return update.Kind == acp.AgentMessage || update.Kind == acp.AgentThought || update.Kind == acp.ToolCall
}

func (w *activity) setState(state acp.WorkState) {
	w.reportsState, w.heardAt = true, time.Now()
	w.working = state == acp.ClaudeRunning || state == acp.CodexActive
}

func (w *activity) observeClaude(_ context.Context, _ *acp.Conn, n acp.ClaudeNotification) (acp.Empty, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch message, report := n.Message, &w.report; message.Type {
	case acp.ClaudeState:
		w.setState(message.State)
	case acp.ClaudeReset:
		report.cleared = true
	case acp.ClaudeResult:
		report.sessionID, report.failed, report.failure = message.SessionID, message.IsError, ""
		if message.IsError {
			report.failure = clip(message.Result, maxFailure)
		}
		report.usage.InputTokens += message.Usage.Input
		report.usage.OutputTokens += message.Usage.Output
		report.usage.CachedTokens += message.Usage.CacheRead
		report.usage.CacheWriteTokens += message.Usage.CacheWrite
	}
	return acp.Empty{}, nil
}

// take returns the report of the turn that has ended, and starts that of the next.
func (w *activity) take() workReport {
	w.mu.Lock()
	defer w.mu.Unlock()
	report := w.report
	w.report, w.openCalls = workReport{}, map[string]bool{}
	return report
}

func (w *activity) isWorking() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.working
}

// How long an agent must be silent before a turn that it began is taken to be over.
const (
	restAfterIdle    = 300 * time.Millisecond
	restAfterSilence = 5 * time.Second
)

// atRest goes by the agent's own word, and for one that has none by its silence.
func (w *activity) atRest() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reportsState {
		return !w.working && time.Since(w.heardAt) > restAfterIdle
	}
	return len(w.openCalls) == 0 && time.Since(w.heardAt) > restAfterSilence
}
