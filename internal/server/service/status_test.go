package service_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func statusOf(t *testing.T, f *servicetest.Fixture, name string) sandbox.Sandbox {
	t.Helper()
	box, err := f.Status(t.Context(), name)
	require.NoError(t, err)
	return box
}

// during gives a record the intent of the request r1.
func during(op wire.Op) func(*records.Sandbox) {
	return func(record *records.Sandbox) { record.Intent = &records.Intent{Operation: string(op), Request: "r1"} }
}

func TestStatusFindsASandboxByItsNameOrItsID(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	record := f.AddSandbox("web")
	require.Equal(t, record.ID, statusOf(t, f, "web").ID)
	require.Equal(t, "web", statusOf(t, f, record.ID).Name)
	_, err := f.Status(t.Context(), "other")
	require.Equal(t, sandbox.CodeNotFound, sandbox.CodeOf(err))
}

func TestStatusBelievesTheHostOverTheRecord(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	placement := f.AddSandbox("web").Current

	f.Runtime.States = map[string]sandbox.State{placement.Container: sandbox.Paused}
	require.Equal(t, sandbox.Paused, statusOf(t, f, "web").State)
	f.Runtime.States = map[string]sandbox.State{placement.Workspace: sandbox.Stopped}
	require.Equal(t, sandbox.Stopped, statusOf(t, f, "web").State)
	f.Runtime.States = nil
	require.Equal(t, sandbox.Recycled, statusOf(t, f, "web").State)
}

func TestStatusNeedsOnlyTheBucket(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web")
	f.Runtime.Err = errors.New("the engine is down")
	f.Temporal.Down.Store(true)

	box := statusOf(t, f, "web")
	require.Equal(t, sandbox.Running, box.State)
	require.Equal(t, []string{"host here or its engine does not answer, so this is the state last recorded"}, box.Warnings)
}

func TestStatusShowsTheRecordAsItIsOnlyWhileItsOperationRuns(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web", during(wire.Reset))
	f.Runtime.States = nil

	f.Temporal.Progress[workflowID] = dispatch.Progress{Running: true, Step: cloning, Detail: "40%"}
	box := statusOf(t, f, "web")
	require.Equal(t, sandbox.Running, box.State)
	want := &sandbox.Operation{Name: "Reset", Step: cloning.Label, Detail: "40%", WorkflowID: workflowID}
	require.Equal(t, want, box.Operation)
	require.Nil(t, box.NextIdle)

	f.Temporal.Progress[workflowID] = dispatch.Progress{Running: false}
	box = statusOf(t, f, "web")
	require.Equal(t, sandbox.Recycled, box.State)
	require.Nil(t, box.Operation)

	// If Temporal cannot say, the intent is believed.
	f.Temporal.Down.Store(true)
	require.Equal(t, "Working", statusOf(t, f, "web").Operation.Step)
}

func TestStatusHasWhatOnlyTheEntityKnows(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	record := f.AddSandbox("web")
	require.Equal(t, record.ActiveAt.Add(15*time.Minute), statusOf(t, f, "web").NextIdle.At)

	agenda := wire.Agenda{
		Operation: &sandbox.Queued{RequestID: "r1", Name: "Checkpoint"},
		Queue:     []sandbox.Queued{{RequestID: "r2", Name: "Stop"}},
		NextIdle:  &sandbox.NextIdle{Action: sandbox.IdlePause, At: record.ActiveAt.Add(time.Hour)},
	}
	f.Temporal.Agendas["web"] = agenda
	f.Temporal.Progress[workflowID] = dispatch.Progress{Running: true}
	box := statusOf(t, f, "web")
	require.Equal(t, "Checkpoint", box.Operation.Name)
	require.Equal(t, agenda.Queue, box.Queue)
	require.Equal(t, agenda.NextIdle, box.NextIdle)
}

func TestListHasTheSandboxesWithAllOfTheLabels(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	labelled := func(labels map[string]string) func(*records.Sandbox) {
		return func(record *records.Sandbox) { record.Settings.Spec.Labels = labels }
	}
	f.AddSandbox("c", labelled(map[string]string{"team": "red", "note": ""}))
	f.AddSandbox("b", labelled(map[string]string{"team": "red"}))
	f.AddSandbox("a")
	namesWith := func(labels ...string) []string {
		boxes, err := f.List(t.Context(), labels)
		require.NoError(t, err)
		var names []string
		for _, box := range boxes {
			names = append(names, box.Name)
		}
		return names
	}
	require.Equal(t, []string{"a", "b", "c"}, namesWith())
	require.Equal(t, []string{"b", "c"}, namesWith("team=red"))
	require.Equal(t, []string{"c"}, namesWith("team=red", "note="))
	require.Empty(t, namesWith("team=blue"))
}
