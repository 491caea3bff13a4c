package sandbox

import (
	"cmp"
	"strings"
	"time"
)

// Memory says how an agent knows the earlier turns of its conversation.
type Memory string

// The kinds of memory.
const (
	Fresh     Memory = "fresh"     // there is no earlier turn
	Native    Memory = "native"    // from the agent's own session
	Bootstrap Memory = "bootstrap" // from the transcript, put in front of a prompt
	Unloaded  Memory = "unloaded"  // not tried yet
)

// Conversation is an append-only list of turns. It belongs to a sandbox, never to a container.
type Conversation struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Title string `json:"title"`
	// Parent is the ID of the conversation that this one was made from, and ForkedAt the turn.
	Parent       string `json:"parent"`
	ForkedAt     int    `json:"forked_at,omitempty"`
	Agent        string `json:"agent"`
	Model        string `json:"model"`
	ACPSessionID string `json:"acp_session_id"`
	CWD          string `json:"cwd"`
	Turns        int    `json:"turns"`
	// Live says that turn Turns+1 is under way.
	Live         bool      `json:"live"`
	Memory       Memory    `json:"memory"`
	MemoryReason string    `json:"memory_reason"`
	CreatedAt    time.Time `json:"created_at"`
	UpdatedAt    time.Time `json:"updated_at"`
}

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
	OriginAgent  Origin = "agent" // it woke by itself, as when a background job ended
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
}

// EventKind says what an [Event] is.
type EventKind string

// The kinds of event.
const (
	EventPrompt  EventKind = "prompt"  // the user's words, which start every turn
	EventMessage EventKind = "message" // a piece of the agent's reply
	EventThought EventKind = "thought" // a piece of its reasoning
	EventTool    EventKind = "tool"    // a tool call, or news of one
	EventPlan    EventKind = "plan"
	EventSteer   EventKind = "steer" // the user's words, put into the live turn
	EventEnd     EventKind = "end"   // the last event of every turn; Text has the error, if any
)

// Event is one thing that happened in a turn.
type Event struct {
	// Seq counts a turn's events from 1.
	Seq        int        `json:"seq"`
	Kind       EventKind  `json:"kind"`
	Text       string     `json:"text,omitempty"`
	Tool       ToolCall   `json:"tool,omitzero"`
	Plan       []PlanItem `json:"plan,omitempty"`
	StopReason StopReason `json:"stop_reason,omitempty"`
	Usage      Usage      `json:"usage,omitzero"`
	// Edited marks text that the user wrote into a fork. A bootstrap prompt never cuts it.
	Edited bool `json:"edited,omitempty"`
}

// Progress is how far a tool call or an item of a plan has come, in ACP's words.
type Progress string

// The stages of [Progress].
const (
	Pending    Progress = "pending"
	InProgress Progress = "in_progress"
	Completed  Progress = "completed"
	Failed     Progress = "failed"
)

// ToolCall is a tool call. In a stream, a later event with the same ID has the fields that changed.
type ToolCall struct {
	ID     string   `json:"id"`
	Title  string   `json:"title,omitempty"`
	Kind   string   `json:"kind,omitempty"`
	Status Progress `json:"status,omitempty"`
	Input  string   `json:"input,omitempty"`
	Output string   `json:"output,omitempty"`
	// Edit is the first change to a file that the agent reported with the call, unless that was large.
	Edit Edit `json:"edit,omitzero"`
}

// Edit says that Old became New in a file. Both may be only a part of it.
type Edit struct {
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// Merge returns the call with the fields that are set in news.
func (t ToolCall) Merge(news ToolCall) ToolCall {
	return ToolCall{
		ID:     news.ID,
		Title:  cmp.Or(news.Title, t.Title),
		Kind:   cmp.Or(news.Kind, t.Kind),
		Status: cmp.Or(news.Status, t.Status),
		Input:  cmp.Or(news.Input, t.Input),
		Output: cmp.Or(news.Output, t.Output),
		Edit:   cmp.Or(news.Edit, t.Edit),
	}
}

// PlanItem is one item of an agent's plan.
type PlanItem struct {
	Content string   `json:"content"`
	Status  Progress `json:"status"`
}

// Usage is the tokens that a turn used, where the agent reports them.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CachedTokens were read from the provider's cache, and CacheWriteTokens written to it.
	CachedTokens     int64 `json:"cached_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
}

// Command is a slash command that an agent offers.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// Fold joins the pieces of each message and thought, and keeps each tool call once, where it
// began, in its last state.
func Fold(events []Event) []Event {
	folded := []Event{}
	calls := map[string]int{}
	for i := 0; i < len(events); i++ {
		event := events[i]
		if event.Kind == EventTool {
			if at, seen := calls[event.Tool.ID]; seen {
				folded[at].Tool = folded[at].Tool.Merge(event.Tool)
				continue
			}
			calls[event.Tool.ID] = len(folded)
		}
		if event.Kind == EventMessage || event.Kind == EventThought {
			pieces := []string{event.Text}
			for ; i+1 < len(events) && events[i+1].Kind == event.Kind; i++ {
				pieces = append(pieces, events[i+1].Text)
				event.Edited = event.Edited || events[i+1].Edited
			}
			event.Text = strings.Join(pieces, "")
		}
		folded = append(folded, event)
	}
	return folded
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
