package service_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func TestAnOutcomeHasTheOperationsOwnStateAndTheRestAsItIsNow(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	record := f.AddSandbox("web")
	f.Temporal.EndWith(wire.Result{State: sandbox.Stopped, Generation: 7, Notices: []string{"a job was ended"}}, nil)

	outcome, err := f.Stop(t.Context(), service.Call{RequestID: "r1"}, "web")
	require.NoError(t, err)
	require.Equal(t, api.Ticket{RequestID: "r1", WorkflowID: "respawn/web/r1"}, outcome.Ticket)
	require.Equal(t, sandbox.Stopped, outcome.State)
	require.Equal(t, 7, outcome.Generation)
	require.Equal(t, []string{"a job was ended"}, outcome.Notices)
	require.Equal(t, record.ID, outcome.ID)

	outcome, err = f.Set(t.Context(), service.Call{}, "web", api.SetInputBody{})
	require.NoError(t, err)
	require.Equal(t, sandbox.Running, outcome.State, "a set does not look at the container")
}

func TestABriefOutcomeHasOnlyTheNameAndTheState(t *testing.T) {
	t.Parallel()
	for _, mayRepeat := range []bool{false, true} {
		f := servicetest.New(t)
		f.AddSandbox("web")
		f.Temporal.EndWith(wire.Result{State: sandbox.Paused}, nil)
		outcome, err := f.Pause(t.Context(), service.Call{Brief: true, MayRepeat: mayRepeat}, "web")
		require.NoError(t, err)
		want := api.NameOnly("web")
		want.State = sandbox.Paused
		require.Equal(t, want, outcome.Sandbox)
	}
}

func TestADetachedCallDoesNotWait(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.Temporal.Workflow = func(context.Context, func(dispatch.Event)) (wire.Result, error) {
		t.Error("the request was followed")
		return wire.Result{}, nil
	}
	call := service.Call{RequestID: "r1", Detach: true, MayRepeat: true}
	outcome, err := f.Create(t.Context(), call, api.CreateInputBody{Name: "web"})
	require.NoError(t, err)
	require.Equal(t, api.NameOnly("web"), outcome.Sandbox)
	require.Equal(t, "respawn/web/r1", outcome.WorkflowID)
}

func TestARepeatedRequestSaysThatItsSandboxIsGone(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.Temporal.EndWith(wire.Result{State: sandbox.Running, SandboxID: "0000000000000001"}, nil)
	repeat := service.Call{RequestID: "r1", MayRepeat: true, Brief: true}
	requireGone := func() {
		t.Helper()
		_, err := f.Create(t.Context(), repeat, api.CreateInputBody{Name: "web"})
		require.Equal(t, sandbox.CodeNotFound, sandbox.CodeOf(err))
		require.ErrorContains(t, err, `request r1 was done, and its sandbox "web" has since been removed`)
	}
	requireGone()

	// Another sandbox of the same name is not the one that the request made.
	f.AddSandbox("web")
	requireGone()
}

func TestARepeatedRemovalSucceeds(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.Temporal.EndWith(wire.Result{State: sandbox.Removed}, nil)
	outcome, err := f.Remove(t.Context(), service.Call{RequestID: "r1", MayRepeat: true}, "web")
	require.NoError(t, err)
	require.Equal(t, sandbox.Removed, outcome.State)
}

func TestAPromptIsAnsweredWithItsTurn(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddTurn(f.AddSandbox("web"), "ping", "pong")
	f.Temporal.EndWith(wire.Result{Turn: 1, Seeded: true}, nil)

	answer, err := f.Prompt(t.Context(), service.Call{}, web, "ping")
	require.NoError(t, err)
	require.Equal(t, "ping", answer.Prompt)
	require.Equal(t, "pong", answer.Turn.Reply)
	require.Empty(t, answer.Events)
	require.True(t, answer.Seeded)

	answer, err = f.Prompt(t.Context(), service.Call{Brief: true}, web, "ping")
	require.NoError(t, err)
	require.Equal(t, sandbox.Turn{Turn: 1}, answer.Turn)
}

func TestATurnThatFailedOnRecordIsAnAnswerAndNoError(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddTurn(f.AddSandbox("web"), "ping", "po")
	failure := &sandbox.Error{Code: sandbox.CodeCancelled, Message: "it was cancelled"}
	f.Temporal.EndWith(wire.Result{Turn: 1, Failure: failure}, nil)

	answer, err := f.Prompt(t.Context(), service.Call{}, web, "ping")
	require.NoError(t, err)
	require.Equal(t, failure, answer.Failure)
	require.Equal(t, "po", answer.Turn.Reply)
}

func TestSteeringSaysHowItWasDelivered(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web")
	deliveryOf := func(result wire.Result) api.Delivery {
		f.Temporal.EndWith(result, nil)
		steered, err := f.Steer(t.Context(), service.Call{}, web, api.SteerInputBody{Text: "left"})
		require.NoError(t, err)
		return steered.Delivery
	}
	require.Equal(t, api.IntoTurn, deliveryOf(wire.Result{Turn: 2}))
	require.Equal(t, api.NextTurn, deliveryOf(wire.Result{Next: "r2"}))
	require.Empty(t, deliveryOf(wire.Result{}))
}

func TestASummaryIsWaitedForEvenByADetachedCall(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	record := f.AddSandbox("web")
	uploaded, err := f.UploadFile(t.Context(), "web", strings.NewReader("all is well"))
	require.NoError(t, err)
	f.Temporal.EndWith(wire.Result{Turn: 3, Summary: uploaded.Checksum}, nil)

	summary, err := f.Summarize(t.Context(), detached, sandbox.Ref{Sandbox: record.ID}, new(3))
	require.NoError(t, err)
	require.Equal(t, api.Summary{Text: "all is well", At: 3}, summary)
	requireRequest(t, f, `{"op":"Summarize","sandbox":"web","conversation":"main",
		"origin":{"from":{"sandbox":""},"at":3}}`)
}

func TestAnOperationHasThePhaseOfItsWorkflow(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.Temporal.Progress["respawn/web/live"] = dispatch.Progress{Op: wire.Stop, Running: true, Step: cloning}
	f.Temporal.Progress["respawn/web/ended"] = dispatch.Progress{Op: wire.Stop}
	operation := func(requestID string) api.Operation {
		found, err := f.Operation(t.Context(), "web", requestID)
		require.NoError(t, err)
		return found
	}
	want := api.Operation{Name: "Stop", WorkflowID: "respawn/web/live", Phase: api.Running, Step: cloning.Label}
	require.Equal(t, want, operation("live"))
	require.Equal(t, api.Completed, operation("ended").Phase)

	f.Temporal.EndWith(wire.Result{}, sandbox.CodeConflict.Errorf("not now"))
	require.Equal(t, api.Failed, operation("ended").Phase)
	require.Equal(t, sandbox.CodeConflict, operation("ended").Error.Code)

	_, err := f.Operation(t.Context(), "web", "unknown")
	require.Equal(t, sandbox.CodeNotFound, sandbox.CodeOf(err))
	f.Temporal.Down.Store(true)
	_, err = f.Operation(t.Context(), "web", "live")
	require.Equal(t, sandbox.CodeUnavailable, sandbox.CodeOf(err))
}
