//go:build linux

package guest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// These tests are of what real agents send, and the scripted one does not.

// cannedAgent opens a session, and answers the first prompt with the messages in its argument. It
// writes what it is sent after that to the file "replies".
const cannedAgent = `
read request; echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":1}}'
read request; echo '{"jsonrpc":"2.0","id":1,"result":{"sessionId":"canned"}}'
read request; printf '%s\n' "$1" '{"jsonrpc":"2.0","id":2,"result":{"stopReason":"end_turn"}}'
cat > replies`

// cannedTurn returns the journal of a turn in which the agent sends these messages.
func (c *testConversation) cannedTurn(messages ...string) journal {
	c.agent.Launch.Command = []string{"sh", "-c", cannedAgent, "sh", strings.Join(messages, "\n")}
	c.startSession()
	c.startTurn(1, "hello")
	return c.journal(1)
}

func update(kind, fields string) string {
	const format = `{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":%q,%s}}}`
	return fmt.Sprintf(format, kind, fields)
}

func says(text string) string {
	return update("agent_message_chunk", fmt.Sprintf(`"content":{"type":"text","text":%q}`, text))
}

func claudeMessage(fields string) string {
	return `{"jsonrpc":"2.0","method":"_claude/sdkMessage","params":{"message":{` + fields + `}}}`
}

func TestASecretThatIsSplitBetweenUpdatesIsMasked(t *testing.T) {
	t.Parallel()
	prints := func(text string) string {
		return update("tool_call_update", `"toolCallId":"t","_meta":{"terminal_output_delta":{"data":"`+text+`"}}`)
	}
	events := readyGuest(t).newConversation().cannedTurn(
		prints(secret[:5]), prints(secret[5:]), update("tool_call_update", `"toolCallId":"t","status":"completed"`),
		update("plan", `"entries":[{"content":"`+secret+`","status":"completed"}]`),
		says(secret[:5]), says(secret[5:]))
	require.Equal(t, sandbox.ToolCall{ID: "t", Status: sandbox.Completed, Output: masked}, events[1].Tool)
	require.Equal(t, []sandbox.PlanItem{{Content: masked, Status: sandbox.Completed}}, events[2].Plan)
	require.Equal(t, masked, events.answer())
}

func TestAFailureThatAnAgentPassesOffAsAnOrdinaryEndFailsTheTurn(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	codexFails := update("session_info_update", `"_meta":{"codex":{"threadStatus":{"type":"systemError"}}}`)
	for want, messages := range map[string][]string{
		"the agent failed: over quota":        {codexFails, says("over quota")},
		"the agent failed: it gave no reason": {codexFails},
		"the agent failed: overloaded":        {claudeMessage(`"type":"result","is_error":true,"result":"overloaded"`)},

		"the model gave no answer, as when it declines or its answer breaks off": nil,
	} {
		c := g.newConversation()
		c.agent.Launch.HidesFailures = true
		events := c.cannedTurn(messages...)
		require.Equal(t, sandbox.AgentFailed, events.end().StopReason, want)
		require.Equal(t, want, events.end().Text)
		require.Empty(t, events.answer(), want)
	}
}

func TestClaudesOwnMessagesGiveTheUsageAndTheSessionAfterAClear(t *testing.T) {
	t.Parallel()
	c := readyGuest(t).newConversation()
	result := claudeMessage(`"type":"result","session_id":"next","usage":{"input_tokens":3,"output_tokens":5}`)
	events := c.cannedTurn(claudeMessage(`"type":"conversation_reset"`), result, result)
	require.Equal(t, sandbox.Usage{InputTokens: 6, OutputTokens: 10}, events.end().Usage)
	require.Equal(t, guestapi.Session{Agent: "scripted", ID: "next", Turn: 1, ClearedAt: 1}, c.load().Session)
}

func TestTheSlashCommandsThatAnAgentOffersAreListed(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	require.Nil(t, call(g, guestapi.Commands, "scripted"))
	offer := update("available_commands_update", `"availableCommands":[{"name":"review","description":"Review"}]`)
	g.newConversation().cannedTurn(offer)
	require.Equal(t, []sandbox.Command{{Name: "review", Description: "Review"}}, call(g, guestapi.Commands, "scripted"))
}

func TestAToolIsAllowedOnceRatherThanAlways(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	g.newConversation().cannedTurn(`{"jsonrpc":"2.0","id":"ask","method":"session/request_permission",` +
		`"params":{"options":[{"optionId":"always","kind":"allow_always"},{"optionId":"once","kind":"allow_once"},` +
		`{"optionId":"no","kind":"reject_once"}]}}`)
	reply := g.sh("until [ -s replies ]; do sleep 0.01; done; cat replies")
	require.Contains(t, reply, `{"outcome":"selected","optionId":"once"}`)
}
