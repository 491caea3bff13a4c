package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// model speaks the Anthropic, OpenAI and Gemini streaming APIs. It prints each request, runs each
// RUN[command]NUR once, and otherwise answers with the codewords that the request holds.
//
// It starts each JOB[command]BOJ as a background job, and runs THEN[command]NEHT once it has been
// told that a job has ended. The last FAIL[fault] of a request says how the answer goes wrong.
type model struct {
	mu     sync.Mutex
	issued map[string]bool
}

func newModel() *model { return &model{issued: map[string]bool{}} }

var (
	planted = regexp.MustCompile(`codeword is ([A-Z]+)`)
	toRun   = regexp.MustCompile(`(RUN|JOB|THEN)\[(.*?)\](?:NUR|BOJ|NEHT)`)
)

// answer is text, or a shell command.
type answer struct {
	id, text, command string
	background        bool
	fault             fault
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	raw, _ := io.ReadAll(r.Body)
	body := string(raw)
	printRequest(r, body)
	if faultOf(body).refuse(w, r) {
		return
	}
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"):
		anthropic(w, r, m.answer(body, `"name":"Bash"`))
	case strings.HasSuffix(path, "/responses") && r.Method == http.MethodPost:
		openAI(w, r, m.answer(body, `"name":"exec_command"`))
	case strings.HasSuffix(path, ":streamGenerateContent"):
		a := m.answer(body, `"name":"run_shell_command"`)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, "data: %s\n\n", gemini(a))
		a.fault.breakOff(w, r)
	case strings.HasSuffix(path, ":generateContent"):
		const decision = `{"reasoning":"none","next_speaker":"user","model_choice":"flash",` +
			`"complexity_reasoning":"none","complexity_score":1}`
		_, _ = io.WriteString(w, gemini(answer{text: decision}))
	default:
		http.NotFound(w, r)
	}
}

func (m *model) answer(body, shellTool string) answer {
	m.mu.Lock()
	defer m.mu.Unlock()
	id := fmt.Sprint(len(m.issued))
	m.issued[id] = true
	for _, match := range toRun.FindAllStringSubmatch(body, -1) {
		var command string
		due := match[1] != "THEN" || strings.Contains(body, "<status>completed</status>")
		err := json.Unmarshal([]byte(`"`+match[2]+`"`), &command)
		if err == nil && due && strings.Contains(body, shellTool) && !m.issued[command] {
			m.issued[command] = true
			return answer{id: id, command: command, background: match[1] == "JOB"}
		}
	}
	var words []string
	for _, match := range planted.FindAllStringSubmatch(body, -1) {
		words = append(words, match[1])
	}
	slices.Sort(words)
	if words = slices.Compact(words); strings.Contains(body, "Summarize this conversation for an agent") {
		return answer{id: id, text: "In short: the codeword is " + strings.Join(words, ", the codeword is ")}
	}
	// Lower case keeps an earlier answer from counting as a codeword.
	return answer{id: id, text: "I see: " + strings.ToLower(strings.Join(words, " ")) + ".", fault: faultOf(body)}
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func send(w http.ResponseWriter, kind, format string, args ...any) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(format, args...))
}

func anthropic(w http.ResponseWriter, r *http.Request, a answer) {
	block := `{"type":"text","text":""}`
	delta := `{"type":"text_delta","text":` + quote(a.text) + `}`
	reason := a.fault.reason("end_turn", "refusal", "max_tokens")
	if a.command != "" {
		block = `{"type":"tool_use","id":"toolu_` + a.id + `","name":"Bash","input":{}}`
		reason = "tool_use"
		input := fmt.Sprintf(`{"command":%s,"run_in_background":%t}`, quote(a.command), a.background)
		delta = `{"type":"input_json_delta","partial_json":` + quote(input) + `}`
	}
	const message = `,"message":{"id":"msg_%s","type":"message","role":"assistant","model":"stand-in","content":[],` +
		`"usage":{"input_tokens":11,"cache_creation_input_tokens":5,"output_tokens":0}}`
	send(w, "message_start", message, a.id)
	send(w, "content_block_start", `,"index":0,"content_block":%s`, block)
	send(w, "content_block_delta", `,"index":0,"delta":%s`, delta)
	a.fault.breakOff(w, r)
	send(w, "content_block_stop", `,"index":0`)
	send(w, "message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":7}`, reason)
	send(w, "message_stop", "")
}

func openAI(w http.ResponseWriter, r *http.Request, a answer) {
	send(w, "response.created", `,"response":{"id":"resp_%s"}`, a.id)
	if a.command != "" {
		wait := 30_000
		if a.background {
			wait = 250
		}
		const call = `,"item":{"type":"function_call","call_id":"call_%s","name":"exec_command","arguments":%s}`
		arguments := fmt.Sprintf(`{"cmd":%s,"yield_time_ms":%d}`, quote(a.command), wait)
		send(w, "response.output_item.done", call, a.id, quote(arguments))
	} else {
		const message = `,"item":{"type":"message","role":"assistant","id":"msg_%s",` +
			`"content":[{"type":"output_text","text":%s}]}`
		send(w, "response.output_item.added", message, a.id, `""`)
		send(w, "response.output_text.delta", `,"delta":%s`, quote(a.text))
		a.fault.breakOff(w, r)
		send(w, "response.output_item.done", message, a.id, quote(a.text))
	}
	if reason := a.fault.reason("", "content_filter", "max_output_tokens"); reason != "" {
		const incomplete = `,"response":{"id":"resp_%s","status":"incomplete","incomplete_details":{"reason":%q}}`
		send(w, "response.incomplete", incomplete, a.id, reason)
		return
	}
	const completed = `,"response":{"id":"resp_%s","usage":{"input_tokens":11,"output_tokens":7,"total_tokens":18}}`
	send(w, "response.completed", completed, a.id)
}

func gemini(a answer) string {
	part := `{"text":` + quote(a.text) + `}`
	if a.command != "" {
		const call = `{"functionCall":{"name":"run_shell_command","args":{"command":%s,"is_background":%t}}}`
		part = fmt.Sprintf(call, quote(a.command), a.background)
	}
	if a.fault == refusal { // an answer that is blocked has no text
		part = ""
	}
	if a.fault == cut || a.fault == stall {
		return `{"candidates":[{"content":{"role":"model","parts":[` + part + `]}}]}`
	}
	reason := a.fault.reason("STOP", "SAFETY", "MAX_TOKENS")
	return `{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"` + reason +
		`"}],"usageMetadata":{"promptTokenCount":11,"candidatesTokenCount":7,"totalTokenCount":18}}`
}
