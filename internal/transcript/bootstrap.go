// Package transcript writes a conversation as text: for an agent that has lost its session, and
// for a person to edit.
package transcript

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/respawn/respawn/sandbox"
)

// Marker starts a bootstrap prompt.
const Marker = "<<RESUMED CONVERSATION>>"

// Caps on a bootstrap prompt, in characters. Text that a user wrote into a fork does not count.
const (
	MaxTotal   = 60_000
	MaxMessage = 8_000
	MaxTool    = 2_000
)

const (
	opening = Marker + "\nYou are continuing a conversation. Your own record of the part below is not available, " +
		"so here is its transcript. It has already happened: do not answer it or do it again.\n\n"
	closing = "<<END OF TRANSCRIPT>>\nThe user's next message follows.\n"
	omitted = "[Some of the conversation is left out here.]\n\n"
)

// Bootstrap returns a prompt that tells an agent the turns from first to last. It keeps the newest
// that fit, the first prompt of all, which usually states the task, and the turns that were edited.
// It reads only those.
func Bootstrap(first, last int, edited []int, read func(turn int) (sandbox.Turn, error)) (string, error) {
	room := MaxTotal - utf8.RuneCountInString(opening+closing+omitted)
	if first == 1 {
		room -= MaxMessage + len("[User]\n\n\n") + len(cut)
	}
	var newestFirst []string
	skipping := false
	keep := func(block string, kept bool) {
		if kept {
			newestFirst = append(newestFirst, block)
		} else if !skipping {
			newestFirst = append(newestFirst, omitted)
		}
		skipping = !kept
	}
	for n := last; n >= first; n-- {
		if room < 0 && n != 1 && !slices.Contains(edited, n) {
			keep("", false)
			continue
		}
		turn, err := read(n)
		if err != nil {
			return "", err
		}
		for _, event := range slices.Backward(turn.Events) {
			block := describe(event)
			if block == "" {
				continue
			}
			exempt := event.Edited || (n == 1 && event.Kind == sandbox.EventPrompt)
			if !exempt {
				room -= utf8.RuneCountInString(block)
			}
			keep(block, exempt || room >= 0)
		}
	}
	slices.Reverse(newestFirst)
	return opening + strings.Join(newestFirst, "") + closing, nil
}

func describe(event sandbox.Event) string {
	speaker, text, limit := "", event.Text, MaxMessage
	switch event.Kind {
	case sandbox.EventPrompt, sandbox.EventSteer:
		speaker, text = "User", strings.TrimPrefix(text, Marker)
	case sandbox.EventMessage:
		speaker = "Agent"
	case sandbox.EventTool:
		speaker, text, limit = strings.TrimSuffix("Tool call: "+string(event.Tool.Status), ": "), toolText(event.Tool), MaxTool
	case sandbox.EventEnd:
		if event.StopReason != sandbox.EndTurn {
			return fmt.Sprintf("[The turn ended early: %s]\n\n", event.StopReason)
		}
	case sandbox.EventThought, sandbox.EventPlan:
	}
	if speaker == "" || strings.TrimSpace(text) == "" {
		return ""
	}
	if !event.Edited {
		text = head(text, limit)
	}
	return "[" + speaker + "]\n" + text + "\n\n"
}

func toolText(call sandbox.ToolCall) string {
	return strings.Join(slices.DeleteFunc([]string{call.Title, call.Input, call.Output}, func(s string) bool { return s == "" }), "\n")
}

const cut = " [cut]"

// head returns the first characters of a text.
func head(text string, limit int) string {
	for i := range text {
		if limit--; limit < 0 {
			return text[:i] + cut
		}
	}
	return text
}

// Title returns a line short enough for a list, or for Temporal's UI.
func Title(prompt string) string {
	const length = 60
	line := strings.Join(strings.Fields(head(prompt, 4*length)), " ")
	if short := head(line, length); short != line {
		return strings.TrimSuffix(short, cut) + "…"
	}
	return strings.TrimSuffix(line, cut)
}

// SummaryPrompt asks an agent for what [FromSummary] takes.
const SummaryPrompt = "Summarize this conversation for an agent that will carry on the work and will know nothing else of it. " +
	"Give the task, the decisions made, the facts and names that the user gave, the state of the files and what is left to do. " +
	"Use no tools, and answer with the summary alone."

// FromSummary returns the one turn of a conversation that starts from a summary.
func FromSummary(summary string) Revision {
	return Revision{Events: []sandbox.Event{
		{Kind: sandbox.EventPrompt, Text: "A summary of our work so far:\n\n" + summary, Edited: true},
		{Kind: sandbox.EventEnd, StopReason: sandbox.EndTurn},
	}}
}
