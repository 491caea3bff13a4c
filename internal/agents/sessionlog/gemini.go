package sessionlog

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// geminiParser reads Gemini CLI's files, which have a message again, whole, each time that it changes.
type geminiParser struct {
	turn       turn
	sessionID  string
	isSubagent bool
	// seen has the tokens of each message so far, by its id.
	seen map[string]sandbox.Usage
	// calls has the status of each tool call so far, by its id.
	calls map[string]sandbox.Progress
	// prompt is the last line's text, if that was in the person's name. It is new only if the next line updates the
	// heading: a compaction writes the turns that it keeps again, under new ids, with no such line between them.
	prompt string
}

func newGeminiParser() Parser {
	return &geminiParser{seen: map[string]sandbox.Usage{}, calls: map[string]sandbox.Progress{}}
}

// geminiLine is the file's heading, which has a SessionID; an update of that; or a message, which has an ID.
type geminiLine struct {
	SessionID string          `json:"sessionId"`
	Kind      string          `json:"kind"`
	Update    json.RawMessage `json:"$set"`

	ID      string          `json:"id"`
	Type    string          `json:"type"`
	Content json.RawMessage `json:"content"`
	// DisplayContent is what the person typed, if the model got more, such as the files that it names.
	DisplayContent json.RawMessage `json:"displayContent"`
	Model          string          `json:"model"`
	Thoughts       []struct {
		Subject     string `json:"subject"`
		Description string `json:"description"`
	} `json:"thoughts"`
	Tokens struct {
		Input    int64 `json:"input"`
		Output   int64 `json:"output"`
		Cached   int64 `json:"cached"`
		Thoughts int64 `json:"thoughts"`
	} `json:"tokens"`
	ToolCalls []geminiCall `json:"toolCalls"`
}

type geminiCall struct {
	ID     string          `json:"id"`
	Name   string          `json:"name"`
	Args   json.RawMessage `json:"args"`
	Status string          `json:"status"`
	// Display is the result as the person saw it, which for some tools is not text.
	Display json.RawMessage `json:"resultDisplay"`
	Result  json.RawMessage `json:"result"`
}

func (p *geminiParser) SessionID() string { return p.sessionID }

func (p *geminiParser) Settle() []sandbox.Event {
	if p.turn.lastKind == sandbox.EventMessage {
		p.turn.end(sandbox.EndTurn, "")
	}
	return p.turn.take()
}

func (p *geminiParser) Parse(data []byte) []sandbox.Event {
	var line geminiLine
	if !decode(data, &line) {
		return nil
	}
	p.isSubagent = p.isSubagent || line.Kind == "subagent"
	if p.isSubagent {
		return nil
	}
	p.sessionID = cmp.Or(line.SessionID, p.sessionID)

	if p.prompt != "" && line.Update != nil {
		p.turn.addPrompt(p.prompt)
	}
	p.prompt = ""

	earlierUsage, isRepeat := p.seen[line.ID]
	p.seen[line.ID] = line.usage()
	if !isRepeat {
		p.readMessage(line)
	}
	for _, call := range line.ToolCalls {
		p.readCall(call)
	}
	if p.turn.isOpen() {
		p.turn.replaceUsage(earlierUsage, line.usage())
	}
	return p.turn.take()
}

func (l geminiLine) usage() sandbox.Usage {
	return sandbox.Usage{
		InputTokens:  l.Tokens.Input - l.Tokens.Cached,
		OutputTokens: l.Tokens.Output + l.Tokens.Thoughts,
		CachedTokens: l.Tokens.Cached,
	}
}

// geminiContext has the beginnings of what Gemini CLI itself says in the person's name.
var geminiContext = []string{
	"<session_context>", "<hook_context>", "<state_snapshot>", "I ran the following shell command:\n",
	"Here is the user's editor context", "Here is a summary of changes in the user's editor context", "System: ",
}

func (p *geminiParser) readMessage(line geminiLine) {
	text := cmp.Or(plainText(line.DisplayContent), plainText(line.Content))
	switch {
	case line.Type == "user":
		if text != "" && !hasAnyPrefix(strings.TrimSpace(text), geminiContext...) {
			p.prompt = text
		}
	case line.Type == "gemini" && line.Model != "": // one with no model is Gemini CLI's own filler
		for _, thought := range line.Thoughts {
			p.turn.addText(sandbox.EventThought, strings.TrimSpace(thought.Subject+"\n"+thought.Description))
		}
		p.turn.addText(sandbox.EventMessage, text)
	case line.Type == "info" && text == "Request cancelled.":
		p.turn.end(sandbox.Cancelled, "")
	case line.Type == "error":
		p.turn.end(sandbox.AgentFailed, text)
	}
}

func (p *geminiParser) readCall(call geminiCall) {
	if p.calls[call.ID] == "" {
		p.calls[call.ID] = sandbox.InProgress
		p.turn.addCall(call.ID, call.Name, call.Args)
	}
	hasEnded := call.Status == "success" || call.Status == "error" || call.Status == "cancelled"
	if hasEnded && p.calls[call.ID] == sandbox.InProgress {
		p.calls[call.ID] = resultStatus(call.Status != "success")
		p.turn.addResult(sandbox.ToolCall{ID: call.ID, Status: p.calls[call.ID], Output: call.output()})
	}
}

func (c geminiCall) output() string {
	var shown string
	if decode(c.Display, &shown) && shown != "" {
		return shown
	}
	var parts []struct {
		FunctionResponse struct {
			Response struct {
				Output string `json:"output"`
				Error  string `json:"error"`
			} `json:"response"`
		} `json:"functionResponse"`
	}
	if !decode(c.Result, &parts) || len(parts) == 0 {
		return ""
	}
	response := parts[0].FunctionResponse.Response
	return cmp.Or(response.Output, response.Error)
}
