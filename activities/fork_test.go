package activities_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

var webMain = sandbox.Ref{Sandbox: "web"}

// fork writes a fork into a sandbox, as the workflow does, and returns its record.
func (f *fixture) fork(origin wire.Origin, target records.Sandbox) records.Conversation {
	source, err := f.LoadSource(f.t.Context(), steps.SourceInput{Origin: origin})
	require.NoError(f.t, err)
	fork, err := f.WriteFork(f.t.Context(), steps.ForkInput{
		Origin: origin,
		Source: source,
		Target: steps.Thread{Record: target, Conversation: newConversation("fork")},
	})
	require.NoError(f.t, err)
	return fork
}

// turns reads a conversation's turns, with their events.
func (f *fixture) turns(record records.Sandbox, conversation records.Conversation) []sandbox.Turn {
	box := f.store.Box(record.ID)
	stored, err := box.Turns(f.t.Context(), conversation, 1, conversation.Turns)
	require.NoError(f.t, err)
	var turns []sandbox.Turn
	for i, turn := range stored {
		whole, err := box.TurnWithEvents(f.t.Context(), turn)
		require.NoError(f.t, err)
		require.Equal(f.t, i+1, whole.Turn)
		turns = append(turns, whole)
	}
	return turns
}

func (f *fixture) prompts(record records.Sandbox, conversation records.Conversation) []string {
	var prompts []string
	for _, turn := range f.turns(record, conversation) {
		prompts = append(prompts, turn.Prompt)
	}
	return prompts
}

func TestLoadSourceTakesEveryTurnUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	parent := f.savedThread("web", "one", "two", "three")
	for want, at := range map[int]*int{3: nil, 2: new(2), 0: new(0)} {
		source, err := f.LoadSource(t.Context(), steps.SourceInput{Origin: wire.Origin{From: webMain, At: at}})
		require.NoError(t, err)
		assert.Equal(t, want, source.At)
		assert.Equal(t, parent.Conversation.ID, source.Conversation.ID)
	}
}

func TestLoadSourceRefusesWhatTheSourceDoesNotHave(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.savedThread("web", "one", "two", "three")
	for message, origin := range map[string]wire.Origin{
		"there is no sandbox":      {From: sandbox.Ref{Sandbox: "other"}},
		"there is no conversation": {From: sandbox.Ref{Sandbox: "web", Conversation: "other"}},
		"has no turn 4; it has 3":  {From: webMain, At: new(4)},
		"has no turn -1":           {From: webMain, At: new(-1)},
		"the fork has turns 1-2":   {From: webMain, At: new(2), Drop: []sandbox.Range{{First: 2, Last: 3}}},
	} {
		_, err := f.LoadSource(t.Context(), steps.SourceInput{Origin: origin})
		assert.ErrorContains(t, err, message)
		assert.NotEmpty(t, sandbox.CodeOf(err), message)
	}
}

func TestLoadSourceTakesTheConversationUsedLastIfThereIsNoMainOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := newThread("web")
	for name, hour := range map[string]int{"early": 1, "latest": 3, "middle": 2} {
		thread.Conversation = newConversation(name)
		thread.Conversation.UpdatedAt = time.Date(2026, 1, 1, hour, 0, 0, 0, time.UTC)
		f.save(thread)
	}
	source, err := f.LoadSource(t.Context(), steps.SourceInput{Origin: wire.Origin{From: webMain}})
	require.NoError(t, err)
	require.Equal(t, "latest", source.Conversation.Name)
}

func TestAForkAtATurnInTheSameSandboxSharesTheTurnsAndWritesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	parent := f.savedThread("web", "one", "two", "three")
	files := f.files()

	fork := f.fork(wire.Origin{From: webMain, At: new(2)}, parent.Record)
	require.Equal(t, []string{"one", "two"}, f.prompts(parent.Record, fork))
	require.Equal(t, 2, fork.Session.Turn)
	require.Equal(t, files, f.files())
}

func TestAForkThatDropsATurnHasASessionThatEndsBeforeIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	parent := f.savedThread("web", "one", "two", "three", "four")

	fork := f.fork(wire.Origin{From: webMain, Drop: []sandbox.Range{{First: 2, Last: 3}}}, parent.Record)
	require.Equal(t, []string{"one", "four"}, f.prompts(parent.Record, fork))
	require.Equal(t, 1, fork.Session.Turn)
	require.Empty(t, fork.Edited)
	require.Equal(t, []string{"one", "two", "three", "four"}, f.prompts(parent.Record, parent.Conversation))
}

func TestAForkFromASummaryHasOneEditedTurnWithTheFilesOfTheFork(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	parent := f.savedThread("web", "one", "two", "three")
	summary, err := f.store.Upload(t.Context(), "web", strings.NewReader("We counted to two."))
	require.NoError(t, err)

	fork := f.fork(wire.Origin{From: webMain, At: new(2), Summary: summary}, parent.Record)
	turns := f.turns(parent.Record, fork)
	require.Len(t, turns, 1)
	require.Contains(t, turns[0].Prompt, "We counted to two.")
	require.Equal(t, "after-two", turns[0].Checkpoint)
	require.Equal(t, sandbox.Bootstrap, turns[0].Memory)
	require.Equal(t, []int{1}, fork.Edited)
	require.Zero(t, fork.Session)
}

func TestAForkInAnotherSandboxOutlivesItsSource(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	parent := f.savedThread("web", "one", "two", "three")
	other := f.savedThread("other")

	fork := f.fork(wire.Origin{From: webMain, Drop: []sandbox.Range{{First: 2, Last: 2}}}, other.Record)
	require.NoError(t, f.Erase(t.Context(), steps.EraseInput{Record: parent.Record}))
	require.Empty(t, fork.Lineage)
	require.Equal(t, []string{"one", "three"}, f.prompts(other.Record, fork))
}
