package activities_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func TestLoadOfASandboxThatDoesNotExistHasOnlyThePolicy(t *testing.T) {
	t.Parallel()
	loaded := newFixture(t).load(wire.Request{ID: "first", Op: wire.Create, Sandbox: "web"})
	require.Equal(t, steps.LoadResult{CheckpointEvery: time.Minute}, loaded)
}

func TestLoadReturnsTheResultOfARequestThatHasRunAndRefusesItsIDForAnother(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.savedThread("web")
	request := wire.Request{ID: "first", Op: wire.Stop, Sandbox: "web"}
	require.Nil(t, f.load(request).Receipt)

	receipt := records.Receipt[wire.Result]{Digest: request.Digest(), Result: wire.Result{State: sandbox.Stopped}}
	writes := steps.Writes{SandboxID: thread.Record.ID, Request: request.ID, Receipt: &receipt}
	require.NoError(t, f.Commit(t.Context(), writes))
	require.Equal(t, &receipt.Result, f.load(request).Receipt)

	request.Op = wire.Reset
	_, err := f.Load(t.Context(), request)
	require.ErrorContains(t, err, `the request id "first" was used for another request`)
	require.Equal(t, sandbox.CodeConflict, sandbox.CodeOf(err))

	request.ID = "second"
	require.Nil(t, f.load(request).Receipt)
}

func TestLoadCountsEveryConversationForTheRemovalOfOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.savedThread("web")
	thread.Conversation = newConversation("side")
	f.save(thread)

	loaded := f.load(wire.Request{ID: "id", Op: wire.RemoveConversation, Sandbox: "web", Conversation: "side"})
	require.Equal(t, 2, loaded.Conversations)
	require.Equal(t, thread.Conversation.ID, loaded.Conversation.ID)
	require.Nil(t, f.load(wire.Request{ID: "id", Op: wire.Turn, Sandbox: "web", Conversation: "other"}).Conversation)
}

func TestASandboxWithADamagedConversationIsLoadedOnlyToBeRemoved(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := f.savedThread("web")
	versions, err := filepath.Glob(filepath.Join(f.folder(thread.Record.ID, "conversations"), "*", "*.json"))
	require.NoError(t, err)
	require.Len(t, versions, 1)
	require.NoError(t, os.WriteFile(versions[0], []byte("damaged"), 0o600))

	_, err = f.Load(t.Context(), wire.Request{ID: "id", Op: wire.Stop, Sandbox: "web"})
	require.NotEmpty(t, sandbox.CodeOf(err))
	require.NotNil(t, f.load(wire.Request{ID: "id", Op: wire.Remove, Sandbox: "web"}).Record)
}

func TestLoadBringsBackTheUsageThatTheFirstReleaseDroppedFromAConversation(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := newThread("web")
	costly := records.Turn{Turn: sandbox.Turn{Usage: sandbox.Usage{OutputTokens: 7}}}
	conversation, turn := thread.Conversation.WithTurn(costly)
	require.NoError(t, f.store.Box(thread.Record.ID).SaveTurn(t.Context(), conversation, turn))
	thread.Conversation.Turns = 1
	f.save(thread)

	next, _ := f.load(wire.Request{ID: "id", Op: wire.Turn, Sandbox: "web"}).Conversation.WithTurn(costly)
	require.EqualValues(t, 14, thread.Record.ConversationView(next).Usage.OutputTokens)

	require.NoError(t, os.RemoveAll(f.folder(thread.Record.ID, "turns")))
	require.NotNil(t, f.load(wire.Request{ID: "id", Op: wire.Turn, Sandbox: "web"}).Conversation, "with its turn lost")
}

func TestLoadIsBusyOnlyWhileAnotherRequestOfTheSameLaneStillRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := newThread("web")
	thread.Record.Intent = &records.Intent{Request: "operation"}
	thread.Conversation.Sent = &records.SentTurn{Request: "turn"}
	f.save(thread)

	for _, c := range []struct {
		running string
		op      wire.Op
		id      string
		busy    bool
	}{
		{running: "operation", op: wire.Stop, id: "new", busy: true},
		{running: "operation", op: wire.Stop, id: "operation"},
		{running: "operation", op: wire.Turn, id: "new"},
		{running: "turn", op: wire.Turn, id: "new", busy: true},
		{running: "turn", op: wire.Summarize, id: "new"},
		{running: "turn", op: wire.Stop, id: "new"},
	} {
		f.workflows.ids = []string{wire.Request{Sandbox: "web", ID: c.running}.WorkflowID()}
		assert.Equal(t, c.busy, f.load(wire.Request{ID: c.id, Op: c.op, Sandbox: "web"}).Busy, "%+v", c)
	}
}

// everyWrite returns writes with a record of each kind.
func everyWrite(thread steps.Thread) steps.Writes {
	thread.Conversation.Turns = 1
	return steps.Writes{
		SandboxID:    thread.Record.ID,
		Turn:         &records.Turn{Turn: sandbox.Turn{Turn: 1}},
		Conversation: &thread.Conversation,
		Record:       &thread.Record,
		Request:      "first",
		Receipt:      &records.Receipt[wire.Result]{},
	}
}

func TestSaveWritesNothingAfterARecordThatItCannotWrite(t *testing.T) {
	t.Parallel()
	order := []string{"turns", "conversations", "records", "receipts"}
	for i, blocked := range order {
		t.Run(blocked, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			writes := everyWrite(newThread("web"))
			// A file in the place of a folder fails every write under it.
			obstacle := f.folder(writes.SandboxID, blocked)
			require.NoError(t, os.MkdirAll(filepath.Dir(obstacle), 0o700))
			require.NoError(t, os.WriteFile(obstacle, nil, 0o600))

			require.Error(t, f.Save(t.Context(), writes))
			for _, earlier := range order[:i] {
				assert.DirExists(t, f.folder(writes.SandboxID, earlier))
			}
			for _, later := range order[i+1:] {
				assert.NoDirExists(t, f.folder(writes.SandboxID, later))
			}

			require.NoError(t, os.Remove(obstacle))
			require.NoError(t, f.Save(t.Context(), writes))
			require.Equal(t, 1, f.load(wire.Request{ID: "next", Op: wire.Turn, Sandbox: "web"}).Conversation.Turns)
		})
	}
}

func TestASaveThatIsRepeatedChangesNothingEvenAfterANewerOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := newThread("web")
	first := everyWrite(thread)
	require.NoError(t, f.Save(t.Context(), first))
	files := f.files()
	require.NoError(t, f.Save(t.Context(), first))
	require.Equal(t, files, f.files())

	thread.Record.Stamp.Seq++
	thread.Record.State = sandbox.Stopped
	thread.Conversation.Stamp.Seq++
	thread.Conversation.Turns = 2
	f.save(thread)
	require.NoError(t, f.Save(t.Context(), first))
	loaded := f.load(wire.Request{ID: "next", Op: wire.Turn, Sandbox: "web"})
	require.Equal(t, sandbox.Stopped, loaded.Record.State)
	require.Equal(t, 2, loaded.Conversation.Turns)
}

func TestALateSaveOfASandboxThatWasCreatedDoesNotClaimItsName(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	thread := newThread("web")
	thread.Record.Current.Generation = 1
	f.save(thread)
	require.Nil(t, f.load(wire.Request{ID: "id", Op: wire.Create, Sandbox: "web"}).Record)
}

func TestTheEntityStateHasUnfinishedWorkAndIsRemovedForNoSandbox(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	state, err := f.ReadEntityState(t.Context(), "web")
	require.NoError(t, err)
	require.Equal(t, sandbox.Removed, state.State)

	thread := newThread("web")
	thread.Record.Intent = &records.Intent{Request: "operation"}
	thread.Conversation.Sent = &records.SentTurn{Request: "turn"}
	f.save(thread)
	state, err = f.ReadEntityState(t.Context(), "web")
	require.NoError(t, err)
	require.Equal(t, sandbox.Running, state.State)
	require.True(t, state.Intent)
	require.Equal(t, []string{sandbox.MainConversation}, state.Sent)
}
