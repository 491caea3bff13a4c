package display

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// Thread writes a conversation's events as they come. The agent's words go to Words, and what it
// did to Deeds, which may be the same screen.
type Thread struct {
	Words, Deeds Screen
	// Prompts shows the user's words too, Thoughts the agent's reasoning, and Output the start of each
	// tool's, as that of one that failed always is.
	Prompts, Thoughts, Output bool

	// open is the kind of text whose last line has not been ended.
	open  sandbox.EventKind
	calls map[string]sandbox.ToolCall
	shown map[string]bool
}

// outputLines is how much of a tool's output is shown.
const outputLines = 5

// Show writes one event.
func (t *Thread) Show(event sandbox.Event) {
	switch event.Kind {
	case sandbox.EventMessage:
		t.text(event.Kind, Safe(event.Text))
	case sandbox.EventThought:
		if t.Thoughts {
			t.text(event.Kind, Safe(event.Text))
		}
	case sandbox.EventPrompt:
		if t.calls, t.shown = nil, nil; t.Prompts {
			t.deed(Bold, "> ", event.Text)
		}
	case sandbox.EventSteer:
		t.deed(Bold, "> (steered) ", event.Text)
	case sandbox.EventTool:
		t.tool(event.Tool)
	case sandbox.EventPlan:
		for _, item := range event.Plan {
			box := map[sandbox.Progress]string{sandbox.Completed: "[x] ", sandbox.InProgress: "[>] "}[item.Status]
			t.deed(Dim, cmp.Or(box, "[ ] "), Line(item.Content))
		}
	case sandbox.EventEnd:
		t.EndLine()
		if usage := event.Usage; usage != (sandbox.Usage{}) {
			t.deed(Dim, "", fmt.Sprintf("tokens: %d in, %d out, %d cached", usage.InputTokens, usage.OutputTokens, usage.CachedTokens)+
				cacheWrites(usage))
		}
		if t.Prompts && event.StopReason != sandbox.EndTurn {
			t.deed(Yellow, "", strings.TrimSuffix(fmt.Sprintf("ended: %s: %s", event.StopReason, event.Text), ": "))
		}
	}
}

func cacheWrites(usage sandbox.Usage) string {
	if usage.CacheWriteTokens == 0 {
		return ""
	}
	return fmt.Sprintf(", %d written to the cache", usage.CacheWriteTokens)
}

func (t *Thread) screenFor(kind sandbox.EventKind) Screen {
	if kind == sandbox.EventMessage {
		return t.Words
	}
	return t.Deeds
}

func (t *Thread) text(kind sandbox.EventKind, text string) {
	if t.open != kind {
		t.EndLine()
	}
	if t.open = kind; strings.HasSuffix(text, "\n") {
		t.open = ""
	}
	if kind == sandbox.EventThought {
		text = t.Deeds.Paint(Dim, text)
	}
	t.screenFor(kind).Printf("%s", text)
}

// EndLine ends a line of text that is open.
func (t *Thread) EndLine() {
	if t.open != "" {
		t.screenFor(t.open).Printf("\n")
		t.open = ""
	}
}

func (t *Thread) deed(style Style, prefix, text string) {
	t.EndLine()
	for line := range strings.Lines(Safe(text)) {
		t.Deeds.Printf("%s\n", t.Deeds.Paint(style, prefix+strings.TrimSuffix(line, "\n")))
	}
}

// tool names a call once it says what it is doing, which some agents fill in late.
func (t *Thread) tool(news sandbox.ToolCall) {
	if t.calls == nil {
		t.calls, t.shown = map[string]sandbox.ToolCall{}, map[string]bool{}
	}
	call := t.calls[news.ID].Merge(news)
	t.calls[call.ID] = call
	ended := news.Status == sandbox.Completed || news.Status == sandbox.Failed
	if !t.shown[call.ID] && (ended || call.Input != "" || call.Status == sandbox.InProgress || t.Output) {
		t.shown[call.ID] = true
		t.deed(Dim, "● ", Line(cmp.Or(call.Title, call.Kind, "tool call")))
	}
	if ended && (t.Output || news.Status == sandbox.Failed) {
		t.deed(Dim, "  │ ", abridged(unfenced(call.Output)))
	}
	if news.Status == sandbox.Failed {
		t.deed(Red, "  ", "failed")
	}
}

func abridged(output string) string {
	lines := strings.Split(output, "\n")
	if len(lines) <= outputLines {
		return output
	}
	return strings.Join(lines[:outputLines], "\n") + fmt.Sprintf("\n… %d more lines", len(lines)-outputLines)
}

var fenced = regexp.MustCompile("(?s)^```\\w*\n(.*)```$")

// unfenced takes off the Markdown that some agents put around a tool's output.
func unfenced(output string) string {
	return strings.TrimSpace(fenced.ReplaceAllString(strings.TrimSpace(output), "$1"))
}

// MidLine reports whether a line of text is open.
func (t *Thread) MidLine() bool { return t.open != "" }
