package sessionlog

import (
	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/sandbox"
)

// scriptedParser reads the scripted agent's files, which have what the user and the agent said, and no tool calls.
type scriptedParser struct {
	turn      turn
	sessionID string
}

type scriptedLine struct {
	Session string         `json:"session"`
	Kind    acp.UpdateKind `json:"kind"`
	Text    string         `json:"text"`
}

func (p *scriptedParser) SessionID() string { return p.sessionID }

func (p *scriptedParser) Settle() []sandbox.Event { return nil }

func (p *scriptedParser) Parse(data []byte) []sandbox.Event {
	var line scriptedLine
	if !decode(data, &line) {
		return nil
	}
	p.sessionID = line.Session
	if line.Kind == acp.UserMessage {
		p.turn.addPrompt(line.Text)
	} else {
		p.turn.addText(sandbox.EventMessage, line.Text)
		p.turn.end(sandbox.EndTurn, "")
	}
	return p.turn.take()
}
