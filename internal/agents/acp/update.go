package acp

import (
	"encoding/json"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// UpdateKind says what an [Update] is.
type UpdateKind string

// These are the kinds of update that respawn reads or sends.
const (
	UserMessage  UpdateKind = "user_message_chunk"
	AgentMessage UpdateKind = "agent_message_chunk"
	AgentThought UpdateKind = "agent_thought_chunk"
	ToolCall     UpdateKind = "tool_call"
	ToolUpdate   UpdateKind = "tool_call_update"
	Plan         UpdateKind = "plan"
	Commands     UpdateKind = "available_commands_update"
)

// Notification carries an update.
type Notification struct {
	SessionID string `json:"sessionId"`
	Update    Update `json:"update"`
}

// Update is news of a session.
type Update struct {
	Kind UpdateKind `json:"sessionUpdate"`
	// Content is a Block for a message, and a list of toolContent for a tool call.
	Content   json.RawMessage   `json:"content,omitempty"`
	MessageID string            `json:"messageId,omitempty"`
	ToolID    string            `json:"toolCallId,omitempty"`
	Title     string            `json:"title,omitempty"`
	ToolKind  string            `json:"kind,omitempty"`
	Status    sandbox.Progress  `json:"status,omitempty"`
	RawInput  json.RawMessage   `json:"rawInput,omitempty"`
	RawOutput json.RawMessage   `json:"rawOutput,omitempty"`
	Entries   []PlanEntry       `json:"entries,omitzero"`
	Commands  []sandbox.Command `json:"availableCommands,omitempty"`
	Cost      Cost              `json:"cost,omitzero"`
	Meta      Meta              `json:"_meta,omitzero"`
}

// PlanEntry is an item of a plan.
type PlanEntry struct {
	sandbox.PlanItem
	Priority string `json:"priority"`
}

type toolContent struct {
	Type    string `json:"type"`
	Content Block  `json:"content,omitzero"`
	// Path and the texts are those of a diff. A file that is new has no OldText.
	Path    string  `json:"path,omitempty"`
	OldText string  `json:"oldText,omitempty"`
	NewText *string `json:"newText,omitempty"`
}

// TextUpdate returns a message or a thought.
func TextUpdate(kind UpdateKind, text string) Update {
	content, _ := json.Marshal(Text(text)) // strings always encode
	return Update{Kind: kind, Content: content}
}

// ToolCallUpdate returns a tool call, or an update of one.
func ToolCallUpdate(kind UpdateKind, call sandbox.ToolCall) Update {
	update := Update{Kind: kind, ToolID: call.ID, Title: call.Title, ToolKind: call.Kind, Status: call.Status}
	if json.Valid([]byte(call.Input)) {
		update.RawInput = json.RawMessage(call.Input)
	}
	var contents []toolContent
	if edit := call.Edit; edit.Path != "" {
		diff := toolContent{Type: "diff", Path: edit.Path, OldText: edit.Old, NewText: &edit.New}
		contents = append(contents, diff)
	}
	if call.Output != "" {
		contents = append(contents, toolContent{Type: "content", Content: Text(call.Output)})
	}
	if contents != nil {
		update.Content, _ = json.Marshal(contents) // strings always encode
	}
	return update
}

// Text returns the text of a message or a thought.
func (u Update) Text() string {
	var block Block
	_ = json.Unmarshal(u.Content, &block) // content of another shape has no text
	return block.Text
}

// PlanItems returns the items of a plan.
func (u Update) PlanItems() []sandbox.PlanItem {
	var items []sandbox.PlanItem
	for _, entry := range u.Entries {
		items = append(items, entry.PlanItem)
	}
	return items
}

// Tool returns the fields of a tool call that the update sets.
func (u Update) Tool() sandbox.ToolCall {
	output, edit := readToolContent(u.Content)
	if output == "" {
		output = rawText(u.RawOutput)
	}
	return sandbox.ToolCall{
		ID:     u.ToolID,
		Title:  u.Title,
		Kind:   u.ToolKind,
		Status: u.Status,
		Input:  rawText(u.RawInput),
		Output: output,
		Edit:   edit,
	}
}

// readToolContent returns the text of a tool call's content, with a line for each diff, and the first diff.
func readToolContent(raw json.RawMessage) (output string, edit sandbox.Edit) {
	var contents []toolContent
	_ = json.Unmarshal(raw, &contents) // content of another shape has no text
	var parts []string
	for _, content := range contents {
		switch {
		case content.Content.Text != "":
			parts = append(parts, content.Content.Text)
		case content.Type == "diff":
			parts = append(parts, "changed "+content.Path)
			if edit.Path == "" && content.NewText != nil {
				edit = sandbox.Edit{Path: content.Path, Old: content.OldText, New: *content.NewText}
			}
		}
	}
	return strings.Join(parts, "\n"), edit
}

// rawText returns a JSON string without its quotes, nothing for an empty object, and other JSON as it is.
func rawText(raw json.RawMessage) string {
	var text string
	if err := json.Unmarshal(raw, &text); err == nil {
		return text
	}
	if string(raw) == "{}" {
		return ""
	}
	return string(raw)
}
