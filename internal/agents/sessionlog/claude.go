package sessionlog

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// claudeParser reads Claude Code's files, which have a line for each block of a model's answer. A line has the
// answer's stop reason only if the answer was complete when the line was written: so all may have it, or none.
type claudeParser struct {
	turn      turn
	sessionID string
	// answerID and answerUsage are those of the model's latest answer.
	answerID    string
	answerUsage sandbox.Usage
	// stopReason is set once that answer is known to end the turn. More of its blocks may yet follow.
	stopReason sandbox.StopReason
	// shellCommand is what the person last ran with "!".
	shellCommand string
}

type claudeLine struct {
	Type             string `json:"type"`
	Subtype          string `json:"subtype"`
	SessionID        string `json:"sessionId"`
	IsSidechain      bool   `json:"isSidechain"`
	IsMeta           bool   `json:"isMeta"`
	IsCompactSummary bool   `json:"isCompactSummary"`
	IsAPIError       bool   `json:"isApiErrorMessage"`
	// TurnOrigin is set on a line that makes Claude Code call the model.
	TurnOrigin string `json:"turnOrigin"`
	Origin     struct {
		Kind string `json:"kind"`
	} `json:"origin"`
	Message    claudeMessage `json:"message"`
	Attachment struct {
		Type        string          `json:"type"`
		CommandMode string          `json:"commandMode"`
		Prompt      json.RawMessage `json:"prompt"`
	} `json:"attachment"`
}

type claudeMessage struct {
	ID         string             `json:"id"`
	Model      string             `json:"model"`
	Content    json.RawMessage    `json:"content"`
	StopReason sandbox.StopReason `json:"stop_reason"`
	Usage      struct {
		Input      int64 `json:"input_tokens"`
		Output     int64 `json:"output_tokens"`
		CacheRead  int64 `json:"cache_read_input_tokens"`
		CacheWrite int64 `json:"cache_creation_input_tokens"`
	} `json:"usage"`
}

type claudeBlock struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Thinking  string          `json:"thinking"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
	Content   json.RawMessage `json:"content"`
	IsError   bool            `json:"is_error"`
}

func (m claudeMessage) blocks() []claudeBlock {
	var blocks []claudeBlock
	if !decode(m.Content, &blocks) {
		return []claudeBlock{{Type: "text", Text: plainText(m.Content)}}
	}
	return blocks
}

func (p *claudeParser) SessionID() string { return p.sessionID }

func (p *claudeParser) Settle() []sandbox.Event {
	p.endIfStopped()
	return p.turn.take()
}

func (p *claudeParser) Parse(data []byte) []sandbox.Event {
	var line claudeLine
	if !decode(data, &line) || line.IsSidechain {
		return nil
	}
	// A file that was branched off another starts with lines that have the other's id.
	p.sessionID = cmp.Or(line.SessionID, p.sessionID)
	if continuesAnswer := line.Type == "assistant" && line.Message.ID == p.answerID; !continuesAnswer {
		p.endIfStopped()
	}
	switch {
	case line.Type == "assistant":
		p.readAnswer(line)
	case line.Type == "user" && !line.IsMeta && !line.IsCompactSummary:
		p.readUser(line)
	case line.Attachment.Type == "queued_command" && line.Attachment.CommandMode == "prompt":
		p.turn.add(sandbox.Event{Kind: sandbox.EventSteer, Text: plainText(line.Attachment.Prompt)})
	case line.Type == "system" && line.Subtype == "turn_duration":
		p.turn.end(sandbox.EndTurn, "")
	}
	return p.turn.take()
}

func (p *claudeParser) endIfStopped() {
	if p.stopReason != "" {
		p.turn.end(p.stopReason, "")
		p.stopReason = ""
	}
}

func (p *claudeParser) readAnswer(line claudeLine) {
	message := line.Message
	if line.IsAPIError {
		p.turn.end(sandbox.AgentFailed, plainText(message.Content))
		return
	}
	if message.Model == "<synthetic>" { // Claude Code's own filler, such as "No response requested."
		return
	}
	p.countUsage(message)
	for _, block := range message.blocks() {
		switch block.Type {
		case "thinking":
			p.turn.addText(sandbox.EventThought, block.Thinking)
		case "tool_use":
			p.turn.addCall(block.ID, block.Name, block.Input)
		case "text":
			p.turn.addText(sandbox.EventMessage, block.Text)
			if message.StopReason == sandbox.EndTurn || message.StopReason == sandbox.Refusal {
				p.stopReason = message.StopReason
			}
		}
	}
}

// countUsage counts an answer once, though each of its lines has its tokens so far.
func (p *claudeParser) countUsage(message claudeMessage) {
	if message.ID != p.answerID {
		p.answerID = message.ID
		p.answerUsage = sandbox.Usage{}
	}
	usage := sandbox.Usage{
		InputTokens:      message.Usage.Input,
		OutputTokens:     message.Usage.Output,
		CachedTokens:     message.Usage.CacheRead,
		CacheWriteTokens: message.Usage.CacheWrite,
	}
	p.turn.replaceUsage(p.answerUsage, usage)
	p.answerUsage = usage
}

// claudeContext matches what Claude Code and editors put beside the person's words.
var claudeContext = regexp.MustCompile(
	`(?s)<system-reminder>.*?</system-reminder>|<ide_(opened_file|selection)>.*?</ide_(opened_file|selection)>`)

func (p *claudeParser) readUser(line claudeLine) {
	var hasResult, hasAttachment bool
	for _, block := range line.Message.blocks() {
		switch block.Type {
		case "tool_result":
			hasResult = true
			status := resultStatus(block.IsError)
			p.turn.addResult(sandbox.ToolCall{ID: block.ToolUseID, Status: status, Output: plainText(block.Content)})
		case "image", "document":
			hasAttachment = true
		}
	}
	text := strings.TrimSpace(claudeContext.ReplaceAllString(plainText(line.Message.Content), ""))
	if text == "" && hasAttachment {
		text = wordlessPrompt
	}
	switch {
	case strings.HasPrefix(text, "[Request interrupted by user"):
		p.turn.end(sandbox.Cancelled, "")
	case text != "" && !hasResult && cmp.Or(line.Origin.Kind, "human") == "human":
		p.readTyped(text, line.TurnOrigin != "")
	}
}

func (p *claudeParser) readTyped(text string, callsModel bool) {
	switch {
	case strings.HasPrefix(text, "<command-message>"): // a command that is a prompt; a local one starts with its name
		p.turn.addPrompt(strings.TrimSpace(tagged(text, "command-name") + " " + tagged(text, "command-args")))
	case strings.HasPrefix(text, "<bash-input>"):
		p.shellCommand = tagged(text, "bash-input")
	case hasAnyPrefix(text, "<bash-stdout>", "<bash-stderr>"):
		if callsModel {
			p.turn.addPrompt("!" + p.shellCommand)
		}
	case hasAnyPrefix(text+" ", "<command-name>", "<local-command-", "<task-notification>", "/compact "):
	default:
		p.turn.addPrompt(text)
	}
}

// tagged returns what is between <tag> and </tag>.
func tagged(text, tag string) string {
	_, rest, _ := strings.Cut(text, "<"+tag+">")
	inside, _, _ := strings.Cut(rest, "</"+tag+">")
	return inside
}
