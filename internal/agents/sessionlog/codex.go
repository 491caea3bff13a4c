package sessionlog

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// codexParser reads Codex's files, which tell most things twice: as a response_item, which is what the model sees,
// and as an event_msg, which is what the person sees. Only the first has every tool call, and only the second is free
// of injected context and summaries. Newer versions wrap most of the second kind in an item_completed.
type codexParser struct {
	turn       turn
	sessionID  string
	isSubagent bool
	// reported has the calls of this turn whose result an event_msg has given.
	reported map[string]bool
	// sessionTokens tells a new count of tokens from one that is repeated.
	sessionTokens codexTokens
	// marksTurns is false for the files of old versions, in which only a prompt shows that a turn has begun.
	marksTurns bool
	// failure is an error that older versions report ahead of the turn's end.
	failure string
}

func newCodexParser() Parser { return &codexParser{reported: map[string]bool{}} }

type codexLine struct {
	Type    string          `json:"type"`
	Payload json.RawMessage `json:"payload"`
}

type codexMeta struct {
	ID string `json:"id"`
	// Source is a word such as "cli", or an object that says which subagent this is.
	Source json.RawMessage `json:"source"`
}

type codexResponse struct {
	Type      string          `json:"type"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments string          `json:"arguments"`
	Input     string          `json:"input"`
	Output    json.RawMessage `json:"output"`
}

type codexEvent struct {
	Type    string    `json:"type"`
	Message string    `json:"message"`
	Text    string    `json:"text"`
	Item    codexItem `json:"item"`
	Error   struct {
		Message string `json:"message"`
	} `json:"error"`
	Info struct {
		Total codexTokens `json:"total_token_usage"`
		Last  codexTokens `json:"last_token_usage"`
	} `json:"info"`
}

type codexItem struct {
	Type    string                 `json:"type"`
	ID      string                 `json:"id"`
	Content json.RawMessage        `json:"content"`
	Text    string                 `json:"text"`
	Summary []string               `json:"summary_text"`
	Command commandLine            `json:"command"`
	Status  sandbox.Progress       `json:"status"`
	Output  string                 `json:"aggregated_output"`
	Stdout  string                 `json:"stdout"`
	Stderr  string                 `json:"stderr"`
	Changes map[string]codexChange `json:"changes"`
}

// codexChange has the Content of a file that is added or deleted, or the Diff of one that is updated.
type codexChange struct {
	Type    string `json:"type"`
	Content string `json:"content"`
	Diff    string `json:"unified_diff"`
}

// codexTokens counts cached tokens in Input too.
type codexTokens struct {
	Input      int64 `json:"input_tokens"`
	Cached     int64 `json:"cached_input_tokens"`
	CacheWrite int64 `json:"cache_write_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

func (p *codexParser) SessionID() string { return p.sessionID }

// Settle has nothing to add, since Codex marks the end of each turn.
func (p *codexParser) Settle() []sandbox.Event { return nil }

func (p *codexParser) Parse(data []byte) []sandbox.Event {
	var line codexLine
	if p.isSubagent || !decode(data, &line) {
		return nil
	}
	switch line.Type {
	case "session_meta":
		p.readMeta(line.Payload)
	case "response_item":
		p.readResponse(line.Payload)
	case "event_msg":
		p.readEvent(line.Payload)
	}
	return p.turn.take()
}

// readMeta heeds only the first such line. In a fork, that of the parent follows it.
func (p *codexParser) readMeta(payload []byte) {
	var meta codexMeta
	if p.sessionID != "" || !decode(payload, &meta) {
		return
	}
	var source struct {
		Subagent json.RawMessage `json:"subagent"`
	}
	p.isSubagent = decode(meta.Source, &source) && source.Subagent != nil
	if !p.isSubagent {
		p.sessionID = meta.ID
	}
}

var codexFailedCommand = regexp.MustCompile(`(?m)^(Process exited with code|Exit code:) -?[1-9]|^aborted by user`)

func (p *codexParser) readResponse(payload []byte) {
	var response codexResponse
	if !decode(payload, &response) {
		return
	}
	switch response.Type {
	case "function_call", "custom_tool_call":
		p.turn.addCall(response.CallID, response.Name, []byte(cmp.Or(response.Arguments, response.Input)))
	case "function_call_output", "custom_tool_call_output":
		if !p.reported[response.CallID] {
			output := plainText(response.Output)
			header, _, _ := strings.Cut(output, "Output:")
			status := resultStatus(codexFailedCommand.MatchString(header))
			p.turn.addResult(sandbox.ToolCall{ID: response.CallID, Status: status, Output: output})
		}
	}
}

func (p *codexParser) readEvent(payload []byte) {
	var event codexEvent
	if !decode(payload, &event) {
		return
	}
	switch event.Type {
	case "task_started":
		p.turn.endUnmarked()
		p.marksTurns = true
		p.failure = ""
		clear(p.reported)
	case "user_message":
		p.readTyped(event.Message)
	case "agent_message":
		p.turn.addText(sandbox.EventMessage, event.Message)
	case "agent_reasoning":
		p.turn.addText(sandbox.EventThought, event.Text)
	case "item_completed":
		p.readItem(event.Item)
	case "token_count":
		p.countUsage(event.Info.Total, event.Info.Last)
	case "error":
		p.failure = event.Message
	case "turn_aborted":
		p.turn.end(sandbox.Cancelled, "")
	case "task_complete":
		if failure := cmp.Or(event.Error.Message, p.failure); failure != "" {
			p.turn.end(sandbox.AgentFailed, failure)
		} else {
			p.turn.end(sandbox.EndTurn, "")
		}
	}
}

func (p *codexParser) readTyped(text string) {
	text = cmp.Or(text, wordlessPrompt)
	if p.marksTurns && p.turn.isOpen() {
		p.turn.add(sandbox.Event{Kind: sandbox.EventSteer, Text: text})
	} else {
		p.turn.addPrompt(text)
	}
}

func (p *codexParser) readItem(item codexItem) {
	switch item.Type {
	case "UserMessage":
		p.readTyped(plainText(item.Content))
	case "AgentMessage":
		p.turn.addText(sandbox.EventMessage, plainText(item.Content))
	case "Plan": // what plan mode proposes, in prose
		p.turn.addText(sandbox.EventMessage, item.Text)
	case "Reasoning":
		p.turn.addText(sandbox.EventThought, strings.Join(item.Summary, "\n\n"))
	case "CommandExecution":
		p.report(item, sandbox.ToolCall{Kind: kindExecute, Title: string(item.Command), Output: item.Output})
	case "FileChange":
		paths := slices.Sorted(maps.Keys(item.Changes))
		title := "Edit " + strings.Join(paths, ", ")
		result := sandbox.ToolCall{Kind: kindEdit, Title: title, Output: item.Stdout + item.Stderr}
		if len(paths) > 0 {
			result.Edit = item.Changes[paths[0]].edit(paths[0])
		}
		p.report(item, result)
	}
}

func (p *codexParser) report(item codexItem, result sandbox.ToolCall) {
	result.ID = item.ID
	result.Status = resultStatus(item.Status != sandbox.Completed)
	p.reported[item.ID] = true
	p.turn.addResult(result)
}

func (p *codexParser) countUsage(total, last codexTokens) {
	if total == p.sessionTokens || total == (codexTokens{}) {
		return
	}
	p.sessionTokens = total
	p.turn.replaceUsage(sandbox.Usage{}, sandbox.Usage{
		InputTokens:      last.Input - last.Cached,
		OutputTokens:     last.Output,
		CachedTokens:     last.Cached,
		CacheWriteTokens: last.CacheWrite,
	})
}

func (c codexChange) edit(path string) sandbox.Edit {
	switch c.Type {
	case "add":
		return sandbox.Edit{Path: path, New: c.Content}
	case "delete":
		return sandbox.Edit{Path: path, Old: c.Content}
	}
	var before, after strings.Builder
	for line := range strings.Lines(c.Diff) {
		sign, text := line[0], line[1:]
		if sign == ' ' || sign == '-' {
			before.WriteString(text)
		}
		if sign == ' ' || sign == '+' {
			after.WriteString(text)
		}
	}
	return sandbox.Edit{Path: path, Old: before.String(), New: after.String()}
}
