package service_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func TestWakeResumesOnlyASandboxThatNeedsIt(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		state   sandbox.State
		running wire.Op
		resumes bool
	}{
		"running":            {state: sandbox.Running},
		"in error":           {state: sandbox.Errored},
		"paused":             {state: sandbox.Paused, resumes: true},
		"stopped":            {state: sandbox.Stopped, resumes: true},
		"being restarted":    {state: sandbox.Stopped, running: wire.Restart},
		"being tidied":       {state: sandbox.Stopped, running: wire.Tidy, resumes: true},
		"being checkpointed": {state: sandbox.Stopped, running: wire.Checkpoint, resumes: true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := servicetest.New(t)
			record := f.AddSandbox("web", servicetest.InState(c.state), during(c.running))
			f.Temporal.Progress[workflowID] = dispatch.Progress{Running: c.running != ""}
			f.Temporal.EndWith(wire.Result{Notices: []string{"changes were lost"}}, nil)

			woken, err := f.Wake(t.Context(), service.Call{RequestID: "r2"}, record.ID)
			require.NoError(t, err)
			if !c.resumes {
				require.Empty(t, f.Temporal.Submitted())
				return
			}
			require.Equal(t, wire.Request{ID: "r2", Op: wire.Resume, Sandbox: "web"}, f.OnlyRequest())
			require.Equal(t, []string{"changes were lost"}, woken.Notices)
		})
	}
}

func TestRejoiningAWakeGetsTheNoticesOfAResumeThatHasEnded(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web")
	f.Temporal.Progress[workflowID] = dispatch.Progress{Op: wire.Resume}
	f.Temporal.EndWith(wire.Result{Notices: []string{"changes were lost"}}, nil)

	woken, err := f.Wake(t.Context(), service.Call{RequestID: "r1", Rejoin: true}, "web")
	require.NoError(t, err)
	require.Equal(t, []string{"changes were lost"}, woken.Notices)
}

func TestAWakeThatFailsIsOnlyANoticeIfItLeavesASandboxToMend(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	record := f.AddSandbox("web", servicetest.InState(sandbox.Stopped))
	f.Temporal.EndWith(wire.Result{}, sandbox.CodeCapacity.Errorf("no room"))
	_, err := f.Wake(t.Context(), service.Call{}, "web")
	require.Equal(t, sandbox.CodeCapacity, sandbox.CodeOf(err))

	f.Temporal.Workflow = func(ctx context.Context, _ func(dispatch.Event)) (wire.Result, error) {
		record.State = sandbox.Errored
		record.Stamp.Seq++
		require.NoError(t, f.Store.SaveSandbox(ctx, record))
		return wire.Result{}, sandbox.CodeFailed.Errorf("setup failed")
	}
	woken, err := f.Wake(t.Context(), service.Call{}, "web")
	require.NoError(t, err)
	require.Equal(t, []string{"setup failed"}, woken.Notices)
}

func TestAStreamResumesItsSandboxAFewTimesAtMost(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web", servicetest.InState(sandbox.Stopped))

	_, err := f.OpenExec(t.Context(), "web", nil)
	require.ErrorContains(t, err, "not running")
	require.Len(t, f.Temporal.Submitted(), 3)
	for _, request := range f.Temporal.Submitted() {
		require.Equal(t, wire.Request{ID: request.ID, Op: wire.Resume, Sandbox: "web", Auto: true}, request)
	}
}

func TestAStreamFailsAsItsResumeDid(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web", servicetest.InState(sandbox.Stopped))
	f.Temporal.EndWith(wire.Result{}, sandbox.CodeCapacity.Errorf("no room"))

	_, err := f.OpenExec(t.Context(), "web", nil)
	require.Equal(t, sandbox.CodeCapacity, sandbox.CodeOf(err))
	require.Len(t, f.Temporal.Submitted(), 1)
}
