//go:build linux

package guest_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// testConversation is a conversation with the scripted agent.
type testConversation struct {
	*testGuest
	id    string
	agent guestapi.AgentInput
}

// newConversation takes a random id, because a guest finds an agent's processes by that id, among
// all of the machine's.
func (g *testGuest) newConversation() *testConversation {
	id := uuid.NewString()
	launch := agents.LaunchFor(sandbox.Agent{Name: sandbox.Scripted}, "", nil, nil)
	agent := guestapi.AgentInput{Conversation: id, Launch: launch, Timeout: patience}
	return &testConversation{testGuest: g, id: id, agent: agent}
}

func (g *testGuest) startConversation() *testConversation {
	c := g.newConversation()
	c.startSession()
	return c
}

func (c *testConversation) startSession() guestapi.Attachment {
	return call(c.testGuest, guestapi.StartSession, c.agent)
}

func (c *testConversation) load() guestapi.Attachment {
	return call(c.testGuest, guestapi.Load, c.agent)
}

func (c *testConversation) turnID(turn int) guestapi.TurnID {
	return guestapi.TurnID{Conversation: c.id, Turn: turn}
}

func (c *testConversation) turnInput(turn int, prompt string) guestapi.TurnInput {
	return guestapi.TurnInput{TurnID: c.turnID(turn), Prompt: prompt, Timeout: patience}
}

func (c *testConversation) startTurn(turn int, prompt string) {
	call(c.testGuest, guestapi.StartTurn, c.turnInput(turn, prompt))
}

func (c *testConversation) cancelTurn(turn int) {
	call(c.testGuest, guestapi.EndTurn, guestapi.EndTurnInput{TurnID: c.turnID(turn), Reason: sandbox.Cancelled})
}

// ask returns the answer of a turn that must succeed.
func (c *testConversation) ask(turn int, prompt string) string {
	c.startTurn(turn, prompt)
	events := c.journal(turn)
	require.Equal(c.t, sandbox.EndTurn, events.end().StopReason, events.end().Text)
	return events.answer()
}

type journal []sandbox.Event

// journal waits for a turn to end.
func (c *testConversation) journal(turn int) journal {
	var events journal
	for line := range strings.Lines(readAll(c.t, open(c.testGuest, guestapi.Journal, c.turnID(turn), nil))) {
		var event sandbox.Event
		require.NoError(c.t, json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

func (j journal) end() sandbox.Event { return j[len(j)-1] }

func (j journal) answer() string { return j.text(sandbox.EventMessage) }

func (j journal) text(kind sandbox.EventKind) string {
	var text strings.Builder
	for _, event := range j {
		if event.Kind == kind {
			text.WriteString(event.Text)
		}
	}
	return text.String()
}

func TestAJournalHasThePromptTheToolsTheAnswerAndTheEnd(t *testing.T) {
	t.Parallel()
	c := readyGuest(t).startConversation()
	c.startTurn(1, "!echo hi")
	events := c.journal(1)
	require.Len(t, events, 5)
	id := events[1].Tool.ID
	started := sandbox.ToolCall{ID: id, Title: "echo hi", Kind: "execute", Status: sandbox.InProgress}
	require.Equal(t, journal{
		{Seq: 1, Kind: sandbox.EventPrompt, Text: "!echo hi"},
		{Seq: 2, Kind: sandbox.EventTool, Tool: started},
		{Seq: 3, Kind: sandbox.EventTool, Tool: sandbox.ToolCall{ID: id, Status: sandbox.Completed, Output: "hi\n"}},
		{Seq: 4, Kind: sandbox.EventMessage, Text: "hi"},
		{Seq: 5, Kind: sandbox.EventEnd, StopReason: sandbox.EndTurn},
	}, events)
}

func TestAJournalHasNoSecret(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	require.Equal(t, masked+" "+masked, c.ask(1, "!echo $TOKEN "+secret))
	require.NotContains(t, readAll(t, open(g, guestapi.Journal, c.turnID(1), nil)), secret)
}

func TestAPreambleReachesTheAgentAndStaysOutOfTheJournal(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	in := c.turnInput(1, "Which codeword?")
	in.Preamble = "The codeword is PLUM"
	require.False(t, call(g, guestapi.StartTurn, in).Withheld)
	events := c.journal(1)
	require.Equal(t, "Which codeword?", events.text(sandbox.EventPrompt))
	require.Equal(t, "I remember PLUM.", events.answer())
}

func TestAPreambleIsWithheldFromASlashCommand(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.newConversation()
	c.agent.Launch.UnlistedCommands = []string{"recall"}
	c.startSession()
	in := c.turnInput(1, "/recall codeword?")
	in.Preamble = "The codeword is PLUM"
	require.True(t, call(g, guestapi.StartTurn, in).Withheld)
	require.Equal(t, "I know of none.", c.journal(1).answer())
}

func TestATurnThatIsStartedAgainIsSentOnce(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	tool := g.newBlocker()
	prompt := "!echo sent >> prompts; " + tool.command()
	c.startTurn(1, prompt)
	tool.awaitStart()
	c.startTurn(1, prompt)
	tool.release()
	events := c.journal(1)
	require.Equal(t, sandbox.EndTurn, events.end().StopReason)
	c.startTurn(1, prompt)

	g.restart()
	g.resume()
	c.load()
	c.startTurn(1, prompt)
	require.Equal(t, events, c.journal(1))
	require.Equal(t, "sent", c.ask(2, "!cat prompts"))
	_, err := guestapi.StartTurn.Do(g.ctx, g.client, c.turnInput(1, prompt))
	requireCode(t, sandbox.CodeConflict, err)
}

func TestEndTurnEndsTheTurnsProcessesAndSparesEarlierOnes(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	server := g.newBlocker()
	c.ask(1, "!"+server.command()+" > /dev/null 2>&1 &")
	serverPID := server.awaitStart()
	tool := g.newBlocker()
	c.startTurn(2, "!"+tool.command()+"; true")
	toolPID := tool.awaitStart()

	c.cancelTurn(2)
	require.Equal(t, sandbox.Cancelled, c.journal(2).end().StopReason)
	require.False(t, alive(toolPID))
	require.True(t, alive(serverPID))
	_, err := guestapi.EndTurn.Do(g.ctx, g.client, guestapi.EndTurnInput{TurnID: c.turnID(3)})
	requireCode(t, sandbox.CodeNotFound, err)
	require.Equal(t, 2, c.load().Session.Turn)
	require.Equal(t, "Noted.", c.ask(3, "hello"))
}

func TestATurnIsEndedAtItsTimeout(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	in := c.turnInput(1, "!sleep 600")
	in.Timeout = sandbox.Duration(100 * time.Millisecond)
	call(g, guestapi.StartTurn, in)
	end := c.journal(1).end()
	require.Equal(t, sandbox.TimedOut, end.StopReason)
	require.Equal(t, "the turn did not end within turn_timeout (100ms)", end.Text)
}

func TestATurnFailsWhenItsAgentDies(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	c.ask(1, "hello")
	c.startTurn(2, "!kill -9 $PPID")
	end := c.journal(2).end()
	require.Equal(t, sandbox.AgentFailed, end.StopReason)
	require.Equal(t, "the agent failed: it was killed, perhaps for lack of memory", end.Text)
	_, err := guestapi.StartTurn.Do(g.ctx, g.client, c.turnInput(3, "hello"))
	requireCode(t, guestapi.CodeNotReady, err)
	require.Equal(t, 1, c.load().Session.Turn, "the session may lack the turn that failed")
}

func TestAMessageSteersALiveTurnOnce(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	tool := g.newBlocker()
	c.startTurn(1, "!"+tool.command())
	tool.awaitStart()
	message := guestapi.SteerInput{Conversation: c.id, ID: "first", Text: "!echo steered"}
	require.Equal(t, 1, call(g, guestapi.Steer, message))
	require.Equal(t, 1, call(g, guestapi.Steer, message))
	tool.release()
	events := c.journal(1)
	require.Equal(t, "!echo steered", events.text(sandbox.EventSteer))
	require.Equal(t, "steered", events.answer())

	message.ID = "late"
	require.Zero(t, call(g, guestapi.Steer, message))
}

func TestWhatAnAgentSaysWithNoPromptIsATurnThatAwaitsANumber(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	job := g.newBlocker()
	c.ask(1, "&"+job.command()+"; echo built")
	require.Empty(t, call(g, guestapi.AwaitOwnTurns, -1).Waiting)
	job.release()

	turns := call(g, guestapi.AwaitOwnTurns, 0)
	require.Equal(t, 1, turns.Begun)
	require.Len(t, turns.Waiting, 1)
	require.Equal(t, c.id, turns.Waiting[0].Conversation)
	require.True(t, c.load().OwnTurn)
	_, err := guestapi.StartTurn.Do(g.ctx, g.client, c.turnInput(2, "hello"))
	requireCode(t, guestapi.CodeNotReady, err)

	call(g, guestapi.NumberOwnTurn, guestapi.NumberInput{TurnID: c.turnID(2), Timeout: patience})
	require.Empty(t, call(g, guestapi.AwaitOwnTurns, -1).Waiting)
	c.cancelTurn(2) // by itself it ends only after seconds of silence
	events := c.journal(2)
	require.Equal(t, guestapi.OwnTurnPrompt, events.text(sandbox.EventPrompt))
	require.Equal(t, "The job has ended: built", events.answer())
	require.Equal(t, 2, c.load().Session.Turn)
}
