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
	reportsState bool
	working      bool
	lastHeard    time.Time
	// openToolCalls is nil before the first turn, so the calls that a load replays are not counted.
	openToolCalls map[string]bool
	report        turnReport
	cost          costMeter
}

// turnReport is what an agent has said of its work in one turn.
type turnReport struct {
	// answered says that the model has sent a message or called a tool.
	answered bool
	failed   bool
	// failure is the provider's message.
	failure string
	usage   sandbox.Usage
	costUSD float64
	// sessionID, if set, is the session that the agent now writes to, and cleared says that it
	// began that one with no memory.
	sessionID string
	cleared   bool
}

// maxFailureKept is more than is shown of a provider's message, so that a secret is whole when it is masked.
const maxFailureKept = 32 << 10

// observe takes note of an update, and reports whether it belongs in a transcript.
func (a *activity) observe(update acp.Update) (forTranscript bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if state := update.Meta.Codex.ThreadStatus.Type; state != "" {
		a.setState(state)
		a.report.failed = state == acp.CodexFailed
	}
	a.report.costUSD += a.cost.advance(update.Cost)
	if a.isProviderError(update) {
		a.report.failure = truncate(a.report.failure+update.Text(), maxFailureKept)
		return false
	}
	switch {
	case toolHasEnded(update.Status):
		delete(a.openToolCalls, update.ToolID)
	case update.Kind == acp.ToolCall && a.openToolCalls != nil:
		a.openToolCalls[update.ToolID] = true
	}
	if showsModelAtWork(update) || update.Kind == acp.ToolUpdate {
		a.lastHeard = time.Now()
	}
	if update.Kind == acp.AgentMessage || update.Kind == acp.ToolCall {
		a.report.answered = true
	}
	return true
}

// isProviderError is for Codex, which passes a provider's error off as a message with no id, and
// ends the turn as usual. The caller holds mu.
func (a *activity) isProviderError(update acp.Update) bool {
	return a.report.failed && !a.working && update.Kind == acp.AgentMessage && update.MessageID == ""
}

// showsModelAtWork is false for news of an earlier tool call, which may come while the model is idle.
func showsModelAtWork(update acp.Update) bool {
	return update.Kind == acp.AgentMessage || update.Kind == acp.AgentThought || update.Kind == acp.ToolCall
}

func toolHasEnded(status sandbox.Progress) bool {
	return status == sandbox.Completed || status == sandbox.Failed
}

// setState needs its caller to hold mu.
func (a *activity) setState(state acp.WorkState) {
	a.reportsState = true
	a.lastHeard = time.Now()
	a.working = state == acp.ClaudeRunning || state == acp.CodexActive
}

func (a *activity) observeClaude(_ context.Context, _ *acp.Conn, in acp.ClaudeNotification) (acp.Empty, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch in.Message.Type {
	case acp.ClaudeState:
		a.setState(in.Message.State)
	case acp.ClaudeReset:
		a.report.cleared = true
		a.cost = costMeter{}
	case acp.ClaudeResult:
		a.report.addClaudeResult(in.Message)
	}
	return acp.Empty{}, nil
}

// addClaudeResult takes one of a turn's results. Their tokens add up, and the last says whether the turn failed.
func (r *turnReport) addClaudeResult(message acp.ClaudeMessage) {
	r.sessionID = message.SessionID
	r.failed = message.IsError
	r.failure = ""
	if message.IsError {
		r.failure = truncate(message.Result, maxFailureKept)
	}
	r.usage.InputTokens += message.Usage.Input
	r.usage.OutputTokens += message.Usage.Output
	r.usage.CachedTokens += message.Usage.CacheRead
	r.usage.CacheWriteTokens += message.Usage.CacheWrite
}

// takeReport returns the report of the turn that has ended, and starts that of the next.
func (a *activity) takeReport() turnReport {
	a.mu.Lock()
	defer a.mu.Unlock()
	report := a.report
	a.report = turnReport{}
	a.openToolCalls = map[string]bool{}
	return report
}

// resumeCost is for an agent that is about to load a session.
func (a *activity) resumeCost(meter costMeter) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cost = meter
}

func (a *activity) isWorking() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.working
}

// These say how long an agent must be silent before a turn that it began is taken to be over.
const (
	silenceAfterIdleState = 300 * time.Millisecond
	silenceWithoutState   = 5 * time.Second
)

// hasFinished goes by the state that the agent reports, and for one that reports none by its silence.
func (a *activity) hasFinished() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	silence := time.Since(a.lastHeard)
	if a.reportsState {
		return !a.working && silence > silenceAfterIdleState
	}
	return len(a.openToolCalls) == 0 && silence > silenceWithoutState
}
