package sandbox

import (
	"cmp"
	"strings"
)

// EventKind says what an [Event] is.
type EventKind string

// The kinds of event.
const (
	EventPrompt  EventKind = "prompt"  // the user's words, which start every turn
	EventMessage EventKind = "message" // a piece of the agent's reply
	EventThought EventKind = "thought" // a piece of its reasoning
	EventTool    EventKind = "tool"    // a tool call, or an update to one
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
	// Files are those that came with a prompt.
	Files []FileInfo `json:"files,omitempty"`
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

// Merge returns the call with the fields that are set in update.
func (t ToolCall) Merge(update ToolCall) ToolCall {
	return ToolCall{
		ID:     update.ID,
		Title:  cmp.Or(update.Title, t.Title),
		Kind:   cmp.Or(update.Kind, t.Kind),
		Status: cmp.Or(update.Status, t.Status),
		Input:  cmp.Or(update.Input, t.Input),
		Output: cmp.Or(update.Output, t.Output),
		Edit:   cmp.Or(update.Edit, t.Edit),
	}
}

// PlanItem is one item of an agent's plan.
type PlanItem struct {
	Content string   `json:"content"`
	Status  Progress `json:"status"`
}

// Fold joins the pieces of each message and thought, and keeps each tool call once, where it
// began, in its last state.
func Fold(events []Event) []Event {
	folded := []Event{}
	indexOfCall := map[string]int{}
	for len(events) > 0 {
		event := events[0]
		consumed := 1
		switch event.Kind {
		case EventMessage, EventThought:
			event, consumed = joinPieces(events)
			folded = append(folded, event)
		case EventTool:
			if i, seen := indexOfCall[event.Tool.ID]; seen {
				folded[i].Tool = folded[i].Tool.Merge(event.Tool)
			} else {
				indexOfCall[event.Tool.ID] = len(folded)
				folded = append(folded, event)
			}
		default:
			folded = append(folded, event)
		}
		events = events[consumed:]
	}
	return folded
}

// joinPieces joins the first event with those of the same kind that directly follow it, and returns
// how many it joined.
func joinPieces(events []Event) (Event, int) {
	joined := events[0]
	texts := []string{joined.Text}
	for _, piece := range events[1:] {
		if piece.Kind != joined.Kind {
			break
		}
		texts = append(texts, piece.Text)
		joined.Edited = joined.Edited || piece.Edited
	}
	joined.Text = strings.Join(texts, "")
	return joined, len(texts)
}
