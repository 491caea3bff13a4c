package service_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func TestAConversationWithNoSummaryShowsItsLastTurn(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	record := f.AddSandbox("web")
	// These are stored as the first release stored turns.
	f.AddTurn(record, "First", "One.")
	f.AddTurn(record, "Second", "Two,\n  and more.")

	conversation := statusOf(t, f, "web").Conversations[0]
	require.Equal(t, sandbox.ActivityDone, conversation.Activity)
	require.Equal(t, &sandbox.LastTurn{StopReason: sandbox.EndTurn, Preview: "Two, and more."}, conversation.LastTurn)
}

func TestWaitTakesNoSilenceOfTemporalsForAnEmptyQueue(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web")
	f.Temporal.Down.Store(true)
	_, err := f.Wait(t.Context(), []sandbox.Ref{{Sandbox: "web"}}, false, 0)
	require.Equal(t, sandbox.CodeUnavailable, sandbox.CodeOf(err))
}

func TestWaitSeesAPromptThatIsQueuedBehindTheCreate(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.Temporal.Agendas["web"] = wire.Agenda{Working: []string{"main"}}
	waited, err := f.Wait(t.Context(), []sandbox.Ref{{Sandbox: "web"}}, false, 0)
	require.NoError(t, err)
	require.True(t, waited[0].IsWorking())
}
