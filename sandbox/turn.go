package sandbox

import (
	"strconv"
	"strings"
	"time"
)

// StopReason says why a turn ended. Any but [EndTurn] is a failure. An agent may give reasons of its own.
type StopReason string

// The reasons that respawn itself gives or acts on.
const (
	EndTurn     StopReason = "end_turn"
	Cancelled   StopReason = "cancelled"
	Interrupted StopReason = "interrupted" // its sandbox was stopped or lost
	TimedOut    StopReason = "timeout"
	AgentFailed StopReason = "error"
	// These are the agent's own words.
	Refusal         StopReason = "refusal"
	MaxTokens       StopReason = "max_tokens"
	MaxTurnRequests StopReason = "max_turn_requests"
)

// Origin says what began a turn.
type Origin string

// The origins of a turn.
const (
	OriginPrompt Origin = "prompt"
	OriginAgent  Origin = "agent"  // it woke by itself, as when a background job ended
	OriginAttach Origin = "attach" // it was typed in the agent's own terminal
	OriginImport Origin = "import" // it came with a session that was made elsewhere
)

// Turn is one prompt and all that the agent did about it, or one stretch of work that the agent
// began by itself. Turns count from 1.
type Turn struct {
	Turn         int        `json:"turn"`
	Origin       Origin     `json:"origin,omitempty"`
	Prompt       string     `json:"prompt"`
	Reply        string     `json:"reply"`
	StopReason   StopReason `json:"stop_reason"`
	Error        string     `json:"error_message,omitempty"`
	ACPSessionID string     `json:"acp_session_id"`
	Memory       Memory     `json:"memory"`
	MemoryReason string     `json:"memory_reason,omitempty"`
	// Checkpoint is the ID of the checkpoint at the end of the turn, or "" if it could not be taken.
	Checkpoint string    `json:"checkpoint"`
	Usage      Usage     `json:"usage,omitzero"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
	Events     []Event   `json:"events,omitzero"`
	// By is the name of the token that sent the prompt, opened the terminal or imported the turn. A turn that the
	// agent began has none.
	By string `json:"by,omitempty"`
}

// Usage is the tokens that turns used and what they cost, where the agent reports that.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CachedTokens were read from the provider's cache, and CacheWriteTokens written to it.
	CachedTokens     int64 `json:"cached_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
	// CostUSD is the agent's own estimate, and no bill.
	CostUSD float64 `json:"cost_usd,omitempty"`
}

// Plus returns the sum of two usages.
func (u Usage) Plus(other Usage) Usage {
	return Usage{
		InputTokens:      u.InputTokens + other.InputTokens,
		OutputTokens:     u.OutputTokens + other.OutputTokens,
		CachedTokens:     u.CachedTokens + other.CachedTokens,
		CacheWriteTokens: u.CacheWriteTokens + other.CacheWriteTokens,
		CostUSD:          u.CostUSD + other.CostUSD,
	}
}

// Tokens returns the number of tokens of all kinds.
func (u Usage) Tokens() int64 {
	return u.InputTokens + u.OutputTokens + u.CachedTokens + u.CacheWriteTokens
}

// WithEvents returns the turn with its events, folded, and the prompt and reply that they hold.
func (t Turn) WithEvents(events []Event) Turn {
	t.Events = Fold(events)
	var messages []string
	for _, event := range t.Events {
		if event.Kind == EventPrompt {
			t.Prompt = event.Text
		}
		if event.Kind == EventMessage {
			messages = append(messages, event.Text)
		}
	}
	t.Reply = strings.Join(messages, "\n\n")
	return t
}

// Range is the turns from First to Last.
type Range struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

// ParseRange reads "3-7", or "3" for one turn.
func ParseRange(s string) (Range, error) {
	firstText, lastText, isPair := strings.Cut(strings.TrimSpace(s), "-")
	if !isPair {
		lastText = firstText
	}
	first, firstErr := strconv.Atoi(firstText)
	last, lastErr := strconv.Atoi(lastText)
	if firstErr != nil || lastErr != nil || first < 1 || last < first {
		return Range{}, CodeInvalid.Errorf("%.40q is not a range of turns: write one such as 3 or 1-40", s)
	}
	return Range{First: first, Last: last}, nil
}

// Has reports whether a turn is in the range.
func (r Range) Has(turn int) bool { return r.First <= turn && turn <= r.Last }
