package service_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func TestARewindThatNamesNoTurnIsRefusedOnlyWhileAPromptIsUnsent(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	ctx, web := t.Context(), sandbox.Ref{Sandbox: "web"}
	record := f.AddSandbox("web")
	box := f.Store.Box(record.ID)
	f.AddTurn(record, "good", "done")
	last := api.RewindInputBody{KeepFiles: true}
	admit := func(conversation, id string) {
		f.Temporal.Agendas["web"] = wire.Agenda{Prompts: []wire.AdmittedPrompt{{Conversation: conversation, RequestID: id}}}
	}
	requirePlan := func(in api.RewindInputBody, why string) {
		_, err := f.PlanRewind(ctx, web, in)
		require.NoError(t, err, why)
	}

	admit("main", "wrong")
	_, planErr := f.PlanRewind(ctx, web, last)
	_, err := f.Rewind(ctx, service.Call{Detach: true}, web, last, false)
	for _, err := range []error{planErr, err} {
		require.Equal(t, sandbox.CodeConflict, sandbox.CodeOf(err))
		require.Regexp(t, "respawn cancel web.*--to", err.Error())
	}
	require.Empty(t, f.Temporal.Submitted())
	requirePlan(api.RewindInputBody{To: new(0), KeepFiles: true}, "it names a turn")

	f.Temporal.Progress[wire.Request{Sandbox: "web", ID: "again"}.WorkflowID()] = dispatch.Progress{Op: wire.Rewind}
	_, err = f.Rewind(ctx, service.Call{RequestID: "again", MayRepeat: true, Detach: true}, web, last, false)
	require.NoError(t, err, "it repeats a rewind that came before the prompt")

	admit("docs", "wrong")
	requirePlan(last, "the prompt is another conversation's")

	admit("main", "ended")
	require.NoError(t, store.SaveReceipt(ctx, box, "ended", records.Receipt[wire.Result]{}))
	requirePlan(last, "the entity has yet to hear that the prompt has ended")

	admit("main", "live")
	main, err := box.Conversation(ctx, web)
	require.NoError(t, err)
	main.Stamp.Seq++
	main.Sent = &records.SentTurn{Request: "live"}
	require.NoError(t, box.SaveConversation(ctx, main))
	requirePlan(last, "the prompt is the live turn")
}
