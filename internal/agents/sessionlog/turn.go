package sessionlog

import (
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// turn collects the events of a line, and sees to it that each turn ends once.
type turn struct {
	events []sandbox.Event
	// lastKind is the kind of the last event of the turn under way, or "" between turns.
	lastKind sandbox.EventKind
	usage    sandbox.Usage
}

func (t *turn) isOpen() bool { return t.lastKind != "" }

// take returns the events that were added since it was last called.
func (t *turn) take() []sandbox.Event {
	events := t.events
	t.events = nil
	return events
}

func (t *turn) add(event sandbox.Event) {
	t.events = append(t.events, event)
	t.lastKind = event.Kind
}

func (t *turn) addPrompt(text string) {
	t.endUnmarked()
	t.add(sandbox.Event{Kind: sandbox.EventPrompt, Text: text})
}

// addText adds a whole message or thought. Readers join those that follow one another, so it keeps them apart.
func (t *turn) addText(kind sandbox.EventKind, text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	if t.lastKind == kind {
		text = "\n\n" + text
	}
	t.add(sandbox.Event{Kind: kind, Text: text})
}

func (t *turn) addTool(call sandbox.ToolCall) {
	t.add(sandbox.Event{Kind: sandbox.EventTool, Tool: call})
}

// addResult drops a result that comes after its turn has ended, as that of a cancelled call does.
func (t *turn) addResult(call sandbox.ToolCall) {
	if t.isOpen() {
		t.addTool(call)
	}
}

func (t *turn) addPlan(items []sandbox.PlanItem) {
	if len(items) > 0 {
		t.add(sandbox.Event{Kind: sandbox.EventPlan, Plan: items})
	}
}

// replaceUsage counts the tokens of a model's answer, in place of what an earlier line said of the same answer.
func (t *turn) replaceUsage(earlier, current sandbox.Usage) {
	t.usage.InputTokens += current.InputTokens - earlier.InputTokens
	t.usage.OutputTokens += current.OutputTokens - earlier.OutputTokens
	t.usage.CachedTokens += current.CachedTokens - earlier.CachedTokens
	t.usage.CacheWriteTokens += current.CacheWriteTokens - earlier.CacheWriteTokens
}

// end does nothing between turns, but for dropping the tokens that were used there, as by a compaction.
func (t *turn) end(reason sandbox.StopReason, failure string) {
	if t.isOpen() {
		t.add(sandbox.Event{Kind: sandbox.EventEnd, StopReason: reason, Text: failure, Usage: t.usage})
	}
	t.lastKind = ""
	t.usage = sandbox.Usage{}
}

// endUnmarked ends a turn of which the file does not say how it ended. One with no last word was cut off.
func (t *turn) endUnmarked() {
	if t.lastKind == sandbox.EventMessage {
		t.end(sandbox.EndTurn, "")
	} else {
		t.end(sandbox.Cancelled, "")
	}
}
