package display

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// EventPrinter writes a conversation's events as they come.
type EventPrinter struct {
	// Messages gets what the agent says, and Activity gets all the rest. They may be the same screen.
	Messages Screen
	Activity Screen
	// ShowPrompts shows the user's prompts, and why a turn ended if it did not end normally.
	ShowPrompts bool
	// ShowThoughts shows the agent's reasoning.
	ShowThoughts bool
	// ShowToolOutput shows the start of every tool's output. That of a tool that failed is always shown.
	ShowToolOutput bool
	// ShowEffects shows the start of each edit's diff, and of each command's output.
	ShowEffects bool

	// openLine is the kind of text whose last line has not been ended, or "" if there is none.
	openLine sandbox.EventKind
	// calls has what is known of this turn's tool calls, and titleShown those that have been named, both by id.
	calls      map[string]sandbox.ToolCall
	titleShown map[string]bool
}

// commandKind is ACP's kind for a tool call that runs a command.
const commandKind = "execute"

// Show writes one event.
func (p *EventPrinter) Show(event sandbox.Event) {
	switch event.Kind {
	case sandbox.EventMessage:
		p.streamText(event.Kind, Safe(event.Text))
	case sandbox.EventThought:
		if p.ShowThoughts {
			p.streamText(event.Kind, Safe(event.Text))
		}
	case sandbox.EventPrompt:
		p.calls = nil
		p.titleShown = nil
		if p.ShowPrompts {
			p.printActivity(Bold, "> ", event.Text)
		}
	case sandbox.EventSteer:
		p.printActivity(Bold, "> (steered) ", event.Text)
	case sandbox.EventTool:
		p.showToolCall(event.Tool)
	case sandbox.EventPlan:
		for _, item := range event.Plan {
			p.printActivity(Dim, checkbox(item.Status), SafeLine(item.Content))
		}
	case sandbox.EventEnd:
		p.showEnd(event)
	}
}

// MidLine reports whether the last line of streamed text has not been ended.
func (p *EventPrinter) MidLine() bool { return p.openLine != "" }

// EndLine ends the last line of streamed text, if it has not been ended.
func (p *EventPrinter) EndLine() {
	if p.openLine != "" {
		p.screenFor(p.openLine).Printf("\n")
		p.openLine = ""
	}
}

func (p *EventPrinter) screenFor(kind sandbox.EventKind) Screen {
	if kind == sandbox.EventMessage {
		return p.Messages
	}
	return p.Activity
}

// streamText writes a piece of a message or a thought. It goes on from the last piece, if that was of the same kind.
func (p *EventPrinter) streamText(kind sandbox.EventKind, text string) {
	if p.openLine != kind {
		p.EndLine()
	}
	if strings.HasSuffix(text, "\n") {
		p.openLine = ""
	} else {
		p.openLine = kind
	}
	if kind == sandbox.EventThought {
		text = p.Activity.Paint(Dim, text)
	}
	p.screenFor(kind).Printf("%s", text)
}

// printActivity writes text as whole lines, each after a prefix.
func (p *EventPrinter) printActivity(style Style, prefix, text string) {
	p.EndLine()
	for line := range strings.Lines(Safe(text)) {
		p.Activity.Printf("%s\n", p.Activity.Paint(style, prefix+strings.TrimSuffix(line, "\n")))
	}
}

func checkbox(status sandbox.Progress) string {
	switch status {
	case sandbox.Completed:
		return "[x] "
	case sandbox.InProgress:
		return "[>] "
	default:
		return "[ ] "
	}
}

func (p *EventPrinter) showEnd(event sandbox.Event) {
	p.EndLine()
	if event.Usage != (sandbox.Usage{}) {
		p.printActivity(Dim, "", describeUsage(event.Usage))
	}
	if p.ShowPrompts && event.StopReason != sandbox.EndTurn {
		reason := fmt.Sprintf("ended: %s: %s", event.StopReason, event.Text)
		p.printActivity(Yellow, "", strings.TrimSuffix(reason, ": "))
	}
}

func describeUsage(usage sandbox.Usage) string {
	text := fmt.Sprintf("tokens: %d in, %d out, %d cached", usage.InputTokens, usage.OutputTokens, usage.CachedTokens)
	if usage.CacheWriteTokens != 0 {
		text += fmt.Sprintf(", %d written to the cache", usage.CacheWriteTokens)
	}
	return text
}

func (p *EventPrinter) showToolCall(update sandbox.ToolCall) {
	if p.calls == nil {
		p.calls = map[string]sandbox.ToolCall{}
		p.titleShown = map[string]bool{}
	}
	call := p.calls[update.ID].Merge(update)
	p.calls[call.ID] = call

	failed := update.Status == sandbox.Failed
	ended := failed || update.Status == sandbox.Completed
	// Some agents say only in a later update what a call does, so its title waits until the call has begun.
	begun := ended || call.Input != "" || call.Status == sandbox.InProgress
	if !p.titleShown[call.ID] && (begun || p.ShowToolOutput) {
		p.titleShown[call.ID] = true
		p.printActivity(Dim, "● ", SafeLine(cmp.Or(call.Title, call.Kind, "tool call")))
	}
	switch {
	case failed || (ended && p.ShowToolOutput):
		p.printExcerpt(outputLines(call.Output), maxOutputLines)
	case ended && p.ShowEffects && call.Edit.Path != "":
		p.printExcerpt(diffLines(call.Edit), maxDiffLines)
	case ended && p.ShowEffects && call.Kind == commandKind:
		p.printExcerpt(outputLines(call.Output), maxOutputLines)
	}
	if failed {
		p.printActivity(Red, "  ", "failed")
	}
}
