// Package sessionlog reads the agents' own append-only session files, a line at a time, into events.
package sessionlog

import (
	"bytes"
	"encoding/json"

	"github.com/respawn/respawn/sandbox"
)

// Parser reads one session file from its first line. Its events have no Seq, and are neither masked nor cut.
// A turn that has any event gets one [sandbox.EventEnd], at the latest just before the next prompt.
type Parser interface {
	// Parse returns the events that one whole line adds. A line that it does not know adds none.
	Parse(line []byte) []sandbox.Event
	// Settle is for a reader that has found nothing more in the file. It returns the end of a turn that only
	// the lack of another line shows: Gemini writes nothing after a reply, unless that reply also calls a tool.
	// It may be called at any such time, and returns nothing while the agent is at work.
	Settle() []sandbox.Event
	// SessionID is the id by which the agent loads the session, or "" if no line has given it yet.
	// A subagent's file gives none, and no events.
	SessionID() string
}

// format is how one agent keeps its sessions.
type format struct {
	pattern   string
	newParser func() Parser
}

var formats = map[sandbox.AgentName]format{
	sandbox.Claude:   {pattern: "projects/*/*.jsonl", newParser: func() Parser { return &claudeParser{} }},
	sandbox.Codex:    {pattern: "sessions/**/rollout-*.jsonl", newParser: newCodexParser},
	sandbox.Gemini:   {pattern: ".gemini/tmp/*/chats/session-*.jsonl", newParser: newGeminiParser},
	sandbox.Scripted: {pattern: "sessions/*.jsonl", newParser: func() Parser { return &scriptedParser{} }},
}

// NewParser returns a parser for one session file, or nil for an agent whose files it cannot read.
func NewParser(agent sandbox.AgentName) Parser {
	format, known := formats[agent]
	if !known {
		return nil
	}
	return format.newParser()
}

// Pattern is the doublestar pattern, within the agent's state folder, of the files that each hold one session.
// Codex names its subagents' files as it does the others, so only [Parser.SessionID] tells those apart.
func Pattern(agent sandbox.AgentName) string { return formats[agent].pattern }

const byteOrderMark = "\uFEFF"

// decode reports whether data is JSON of the shape of target.
func decode[T any](data []byte, target *T) bool {
	return json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), target) == nil
}
