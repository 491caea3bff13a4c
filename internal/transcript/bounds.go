package transcript

import (
	"strings"
	"unicode/utf8"

	"github.com/respawn/respawn/sandbox"
)

// These bound one event. The agent's own session keeps the whole of a tool's input and output.
const (
	MaxTextBytes      = 256 << 10
	MaxToolFieldBytes = 32 << 10
	MaxLabelBytes     = 1 << 10
	MaxPlanItems      = 200
)

// Bound returns an event, which must have been masked, within the bounds of a guest's journal. A long message or
// thought becomes several events, and anything else is cut.
func Bound(event sandbox.Event) []sandbox.Event {
	switch event.Kind {
	case sandbox.EventMessage, sandbox.EventThought:
		return splitText(event)
	case sandbox.EventTool:
		event.Tool = boundToolCall(event.Tool)
	case sandbox.EventPlan:
		event.Plan = boundPlan(event.Plan)
	case sandbox.EventEnd:
		event.Text = CutBytes(event.Text, MaxLabelBytes)
	case sandbox.EventPrompt, sandbox.EventSteer:
		event.Text = CutBytes(event.Text, sandbox.MaxPromptBytes)
	}
	return []sandbox.Event{event}
}

// CutBytes cuts text to limit bytes, and shows with an ellipsis that it has done so.
func CutBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func splitText(event sandbox.Event) []sandbox.Event {
	var pieces []sandbox.Event
	for text := event.Text; text != ""; {
		n := min(len(text), MaxTextBytes)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n++
		}
		pieces = append(pieces, sandbox.Event{Kind: event.Kind, Text: text[:n]})
		text = text[n:]
	}
	return pieces
}

// boundToolCall drops an edit that is too large, since a part of one would mislead.
func boundToolCall(call sandbox.ToolCall) sandbox.ToolCall {
	call.ID = CutBytes(call.ID, MaxLabelBytes)
	call.Title = CutBytes(call.Title, MaxLabelBytes)
	call.Input = CutBytes(call.Input, MaxToolFieldBytes)
	call.Output = CutBytes(call.Output, MaxToolFieldBytes)
	call.Edit.Path = CutBytes(call.Edit.Path, MaxLabelBytes)
	if max(len(call.Edit.Old), len(call.Edit.New)) > MaxToolFieldBytes {
		call.Edit = sandbox.Edit{}
	}
	return call
}

func boundPlan(plan []sandbox.PlanItem) []sandbox.PlanItem {
	var bounded []sandbox.PlanItem
	for _, item := range plan[:min(len(plan), MaxPlanItems)] {
		item.Content = CutBytes(item.Content, MaxLabelBytes)
		bounded = append(bounded, item)
	}
	return bounded
}
