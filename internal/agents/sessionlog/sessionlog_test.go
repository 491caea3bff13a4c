package sessionlog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents/sessionlog"
	"github.com/respawn/respawn/sandbox"
)

// settle stands among lines for a moment at which the reader has caught up with the file.
const settle = "settle"

func parse(parser sessionlog.Parser, lines ...string) []sandbox.Event {
	var events []sandbox.Event
	for _, line := range lines {
		if line == settle {
			events = append(events, parser.Settle()...)
		} else {
			events = append(events, parser.Parse([]byte(line+"\n"))...)
		}
	}
	return events
}

func outline(events []sandbox.Event) string {
	var parts []string
	for _, e := range events {
		words := fmt.Sprintln(e.Kind, e.StopReason, e.Text, e.Tool.Title, e.Tool.Status, e.Tool.Output)
		parts = append(parts, strings.Join(strings.Fields(words), " "))
	}
	return strings.Join(parts, " | ")
}

func claudeUser(text string) string {
	return fmt.Sprintf(`{"type":"user","sessionId":"s","message":{"content":%q}}`, text)
}

func claudeBlock(answer, stopReason, block string) string {
	return fmt.Sprintf(`{"type":"assistant","message":{"id":%q,"stop_reason":%q,"content":[%s],`+
		`"usage":{"input_tokens":10,"output_tokens":1,"cache_read_input_tokens":100}}}`, answer, stopReason, block)
}

func text(words string) string { return fmt.Sprintf(`{"type":"text","text":%q}`, words) }

func codexEvent(fields string) string { return `{"type":"event_msg","payload":{` + fields + `}}` }

func codexItem(fields string) string {
	return codexEvent(`"type":"item_completed","item":{` + fields + `}`)
}

func codexResponse(fields string) string {
	return `{"type":"response_item","payload":{` + fields + `}}`
}

const (
	turnDuration = `{"type":"system","subtype":"turn_duration"}`
	geminiUpdate = `{"$set":{"lastUpdated":"now"}}`
)

var (
	taskStarted  = codexEvent(`"type":"task_started"`)
	taskComplete = codexEvent(`"type":"task_complete"`)
)

func TestLinesBecomeTurns(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		agent sandbox.AgentName
		lines []string
		want  string
	}{
		"claude ends once, after the last block that has the stop reason": {sandbox.Claude, []string{
			"\uFEFF" + claudeUser("Hi") + "\r", `not JSON`, `{"type":"of tomorrow"}`,
			claudeBlock("a", "end_turn", `{"type":"thinking","thinking":"Hm"}`), settle,
			claudeBlock("a", "end_turn", text("One")), claudeBlock("a", "end_turn", text("Two")),
			`{"type":"last-prompt"}`, turnDuration, settle,
		}, "prompt Hi | thought Hm | message One | message Two | end end_turn"},
		"claude is at work while no line has a stop reason": {sandbox.Claude, []string{
			claudeUser("Hi"), claudeBlock("a", "", text("Wait")), settle,
			claudeBlock("a", "", `{"type":"tool_use","id":"t","name":"Bash","input":{"command":"false"}}`),
			`{"type":"attachment","attachment":{"type":"queued_command","commandMode":"prompt","prompt":"Hurry"}}`,
			`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"no","is_error":true}]}}`,
			claudeBlock("b", "", text("Done")), turnDuration,
		}, "prompt Hi | message Wait | tool false in_progress | steer Hurry | tool failed no | message Done | end end_turn"},
		"claude's prompts are what the person typed": {sandbox.Claude, []string{
			`{"type":"user","isMeta":true,"message":{"content":"A caveat"}}`,
			`{"type":"user","isCompactSummary":true,"message":{"content":"A summary"}}`,
			`{"type":"user","isSidechain":true,"message":{"content":"For a subagent"}}`,
			`{"type":"user","origin":{"kind":"task-notification"},"message":{"content":"A job has ended"}}`,
			claudeUser("/compact"), claudeUser("<command-name>/model</command-name>"),
			claudeUser("<local-command-stdout>Set</local-command-stdout>"),
			claudeUser("<bash-input>ls</bash-input>"), claudeUser("<bash-stdout>a</bash-stdout>"),
			claudeUser("<command-message>x</command-message><command-name>/init</command-name><command-args>now</command-args>"),
			claudeUser("[Request interrupted by user]"),
			claudeUser("<system-reminder>Be good</system-reminder>\n/etc/hosts is wrong"),
			`{"type":"assistant","isApiErrorMessage":true,"message":{"content":[` + text("API Error") + `]}}`, turnDuration,
		}, "prompt /init now | end cancelled | prompt /etc/hosts is wrong | end error API Error"},
		"codex tells each thing once": {sandbox.Codex, []string{
			taskStarted, codexResponse(`"type":"message","role":"user","content":[` + text("<environment_context>") + `]`),
			codexItem(`"type":"UserMessage","content":[` + text("Hi") + `]`),
			codexItem(`"type":"Reasoning","summary_text":["Hm"]`),
			codexResponse(`"type":"function_call","call_id":"c","name":"exec_command","arguments":"{\"cmd\":\"ls\"}"`),
			codexItem(`"type":"CommandExecution","id":"c","command":["bash","-lc","ls"],"status":"completed",` +
				`"aggregated_output":"a"`),
			codexResponse(`"type":"function_call_output","call_id":"c","output":"Output: a"`),
			codexItem(`"type":"UserMessage","content":[` + text("Hurry") + `]`),
			codexItem(`"type":"AgentMessage","content":[` + text("Done") + `]`), settle,
			codexResponse(`"type":"message","role":"assistant","content":[` + text("Done") + `]`), taskComplete,
			taskStarted, codexResponse(`"type":"message","role":"assistant","content":[` + text("A summary") + `]`),
			taskComplete,
		}, "prompt Hi | thought Hm | tool ls in_progress | tool ls completed a | steer Hurry | message Done | end end_turn"},
		"codex fails, and is interrupted": {sandbox.Codex, []string{
			taskStarted, codexEvent(`"type":"user_message","message":"One"`),
			codexEvent(`"type":"task_complete","error":{"message":"No"}`),
			taskStarted, codexEvent(`"type":"user_message","message":"Two"`), codexEvent(`"type":"turn_aborted"`),
			codexItem(`"type":"CommandExecution","id":"late","status":"failed"`),
		}, "prompt One | end error No | prompt Two | end cancelled"},
		"an old codex marks no turns": {sandbox.Codex, []string{
			codexEvent(`"type":"user_message","message":"One"`), codexEvent(`"type":"agent_message","message":"Done"`),
			codexEvent(`"type":"user_message","message":"Two"`),
		}, "prompt One | message Done | end end_turn | prompt Two"},
		"gemini's reply ends the turn only if no call follows": {sandbox.Gemini, []string{
			`{"id":"0","type":"user","content":[{"text":"<session_context>"}]}`, geminiUpdate,
			`{"id":"1","type":"user","content":[{"text":"Hi, and a file"}],"displayContent":[{"text":"Hi"}]}`, geminiUpdate,
			`{"id":"2","type":"gemini","model":"m","content":"Wait"}`, geminiUpdate,
			`{"id":"2","type":"gemini","model":"m","content":"Wait","toolCalls":[{"id":"c","name":"glob"}]}`, settle,
			`{"id":"2","type":"gemini","model":"m","content":"Wait",` +
				`"toolCalls":[{"id":"c","name":"glob","status":"success","resultDisplay":"a"}]}`, settle,
			`{"id":"3","type":"gemini","model":"m","content":"Done"}`, geminiUpdate, settle, settle,
		}, "prompt Hi | message Wait | tool glob in_progress | tool completed a | message Done | end end_turn"},
		"gemini's compaction repeats no turn": {sandbox.Gemini, []string{
			`{"id":"1","type":"user","content":[{"text":"Old"}]}`, `{"id":"2","type":"gemini","content":[{"text":"Old"}]}`,
			`{"$patch":{}}`, geminiUpdate,
			`{"id":"3","type":"user","content":[{"text":"New"}]}`, geminiUpdate,
			`{"id":"4","type":"info","content":"Request cancelled."}`,
		}, "prompt New | end cancelled"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			require.Equal(t, c.want, outline(parse(sessionlog.NewParser(c.agent), c.lines...)))
		})
	}
}

func TestTokensAreCountedOnceForEachAnswer(t *testing.T) {
	t.Parallel()
	tokens := func(total int) string {
		return codexEvent(fmt.Sprintf(`"type":"token_count","info":{"total_token_usage":{"input_tokens":%d},`+
			`"last_token_usage":{"input_tokens":110,"cached_input_tokens":100,"output_tokens":1}}`, total))
	}
	geminiAnswer := func(id string) string {
		return `{"id":"` + id + `","type":"gemini","model":"m","content":"A","tokens":{"input":110,"cached":100,"output":1}}`
	}
	for agent, lines := range map[sandbox.AgentName][]string{
		sandbox.Claude: {
			claudeBlock("a", "", text("A")), claudeBlock("a", "", text("B")), claudeBlock("b", "end_turn", text("C")), settle,
		},
		sandbox.Codex: {
			codexEvent(`"type":"agent_message","message":"A"`), tokens(110), tokens(110), tokens(220), taskComplete,
		},
		sandbox.Gemini: {geminiAnswer("a"), geminiAnswer("a"), geminiAnswer("b"), settle},
	} {
		events := parse(sessionlog.NewParser(agent), lines...)
		want := sandbox.Usage{InputTokens: 20, OutputTokens: 2, CachedTokens: 200}
		require.Equal(t, want, events[len(events)-1].Usage, agent)
	}
}

func TestEditsAndPlansAreRead(t *testing.T) {
	t.Parallel()
	events := parse(sessionlog.NewParser(sandbox.Claude),
		claudeBlock("a", "", `{"type":"tool_use","name":"Edit","input":{"file_path":"f","old_string":"a","new_string":"b"}}`),
		claudeBlock("a", "", `{"type":"tool_use","name":"TodoWrite","input":{"todos":[{"content":"X","status":"pending"}]}}`))
	require.Equal(t, sandbox.Edit{Path: "f", Old: "a", New: "b"}, events[0].Tool.Edit)
	require.Equal(t, []sandbox.PlanItem{{Content: "X", Status: sandbox.Pending}}, events[2].Plan)

	events = parse(sessionlog.NewParser(sandbox.Codex), codexEvent(`"type":"user_message","message":"Hi"`),
		codexItem(`"type":"FileChange","changes":{"f":{"type":"update","unified_diff":"@@ -1 +1 @@\n same\n-a\n+b\n"}}`))
	require.Equal(t, sandbox.Edit{Path: "f", Old: "same\na\n", New: "same\nb\n"}, events[1].Tool.Edit)
}

func TestASubagentsFileIsNoSession(t *testing.T) {
	t.Parallel()
	require.False(t, doublestar.MatchUnvalidated(sessionlog.Pattern(sandbox.Claude), "projects/p/s/subagents/a.jsonl"))
	require.False(t, doublestar.MatchUnvalidated(sessionlog.Pattern(sandbox.Gemini), ".gemini/tmp/p/chats/s/a.jsonl"))
	for source, wantID := range map[string]string{`"cli"`: "s", `{"subagent":"review"}`: ""} {
		parser := sessionlog.NewParser(sandbox.Codex)
		events := parse(parser, `{"type":"session_meta","payload":{"id":"s","source":`+source+`}}`,
			`{"type":"session_meta","payload":{"id":"parent"}}`, codexEvent(`"type":"user_message","message":"Hi"`))
		require.Equal(t, wantID, parser.SessionID())
		require.Equal(t, wantID == "", events == nil)
	}
	require.Nil(t, sessionlog.NewParser("my-agent"))
}
