package service_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// These are the workflow and the pages of the request r1 to the sandbox web.
const (
	workflowID  = "respawn/web/r1"
	temporalUI  = "http://ui.test"
	entityPage  = temporalUI + "/namespaces/default/workflows/respawn%2Fweb"
	requestPage = entityPage + "%2Fr1"
)

var (
	cloning      = wire.Step{Label: api.StepCloning}
	cloningBegan = dispatch.Event{WorkflowID: workflowID, Seq: 5, Step: cloning}
	cloningEnded = dispatch.Event{WorkflowID: workflowID, Seq: 7, Step: cloning, Ended: true}

	cloningBeganNews = api.Progress{Step: &api.StepNews{WorkflowID: workflowID, Seq: 5, Label: cloning.Label}}
	cloningEndedNews = api.Progress{Step: &api.StepNews{WorkflowID: workflowID, Seq: 7, Label: cloning.Label, Ended: true}}
)

func ticketWith(page string) *api.Ticket {
	return &api.Ticket{RequestID: "r1", WorkflowID: workflowID, WorkflowURL: page}
}

// followedCall returns a call with the id r1, which adds its progress to news.
func followedCall(news *[]api.Progress) service.Call {
	report := func(progress api.Progress) { *news = append(*news, progress) }
	return service.Call{RequestID: "r1", Brief: true, Report: report}
}

// lasting is a workflow that takes a time.
func lasting(d time.Duration) func(context.Context, func(dispatch.Event)) (wire.Result, error) {
	return func(ctx context.Context, report func(dispatch.Event)) (wire.Result, error) {
		report(cloningBegan)
		if err := pace.Sleep(ctx, d); err != nil {
			return wire.Result{}, err
		}
		report(cloningEnded)
		return wire.Result{}, nil
	}
}

func TestProgressIsTheAdmissionAndThenTheSteps(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.Info.TemporalUI = temporalUI
	f.Temporal.EndWith(wire.Result{}, nil, cloningBegan, cloningEnded)

	var news []api.Progress
	_, err := f.Resume(t.Context(), followedCall(&news), "web")
	require.NoError(t, err)
	require.Equal(t, []api.Progress{{Admitted: ticketWith(requestPage)}, cloningBeganNews, cloningEndedNews}, news)
}

func TestAQueuedRequestLinksToItsEntityUntilItStarts(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.Info.TemporalUI = temporalUI
	f.Temporal.Admission.Queued = true
	waiting := dispatch.Event{WorkflowID: workflowID, Step: dispatch.Queued}
	f.Temporal.EndWith(wire.Result{}, nil, waiting, waiting, cloningBegan)

	var news []api.Progress
	outcome, err := f.Resume(t.Context(), followedCall(&news), "web")
	require.NoError(t, err)
	require.Equal(t, []api.Progress{
		{Admitted: ticketWith(entityPage)},
		{Step: &api.StepNews{WorkflowID: workflowID, Label: dispatch.Queued.Label}},
		{Started: ticketWith(requestPage)},
		cloningBeganNews,
	}, news)
	require.Equal(t, requestPage, outcome.WorkflowURL)
}

func TestALinkNamesTheRunOfARequestWithAQuoteInItsID(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.Info.TemporalUI = temporalUI
	f.Temporal.Progress[`respawn/web/a"b`] = dispatch.Progress{RunID: "run1"}
	outcome, err := f.Stop(t.Context(), service.Call{RequestID: `a"b`}, "web")
	require.NoError(t, err)
	require.Equal(t, entityPage+"%2Fa%22b/run1/history", outcome.WorkflowURL)
}

func TestTheDetailOfASlowStepIsReportedOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := servicetest.New(t)
		f.Temporal.Workflow = lasting(time.Minute)
		f.Temporal.Progress[workflowID] = dispatch.Progress{Running: true, Detail: "40%"}

		var news []api.Progress
		_, err := f.Resume(t.Context(), followedCall(&news), "web")
		require.NoError(t, err)
		detail := api.Progress{Step: &api.StepNews{WorkflowID: workflowID, Label: cloning.Label, Detail: "40%"}}
		require.Equal(t, []api.Progress{{Admitted: ticketWith("")}, cloningBeganNews, detail, cloningEndedNews}, news)
	})
}

func TestRejoiningAStartedRequestNeitherMasksNorSubmits(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web")
	breakSecrets(t, f)
	f.Temporal.Progress[workflowID] = dispatch.Progress{Op: wire.Turn, Running: true}
	f.Temporal.EndWith(wire.Result{Turn: 4}, nil, cloningBegan)

	var news []api.Progress
	call := followedCall(&news)
	call.Rejoin = true
	answer, err := f.Prompt(t.Context(), call, web, withSecret)
	require.NoError(t, err)
	require.Equal(t, 4, answer.Turn.Turn)
	require.Empty(t, f.Temporal.Submitted())
	require.Equal(t, []api.Progress{{Admitted: ticketWith("")}, cloningBeganNews}, news)
}

func TestRejoiningAQueuedRequestWaitsForItAndNeedsNoSecrets(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := servicetest.New(t)
		f.AddSandbox("web")
		breakSecrets(t, f)
		f.Temporal.Agendas["web"] = wire.Agenda{Queue: []sandbox.Queued{{RequestID: "r1"}}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := f.Prompt(ctx, service.Call{RequestID: "r1", Rejoin: true}, web, withSecret)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Empty(t, f.Temporal.Submitted())
	})
}

func TestRejoiningSubmitsAgainWhatIsNeitherQueuedNorStarted(t *testing.T) {
	t.Parallel()
	for name, progress := range map[string]dispatch.Progress{"lost": {}, "another operation": {Op: wire.Stop}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := servicetest.New(t)
			f.AddSandbox("web")
			f.Temporal.Progress[workflowID] = progress
			_, err := f.Prompt(t.Context(), service.Call{RequestID: "r1", Rejoin: true, Brief: true}, web, withSecret)
			require.NoError(t, err)
			requireMasked(t, f.Uploaded("web", f.OnlyRequest().Prompt.Upload))
		})
	}
}

func TestACallGivesUpOnASilentTemporalAfterItsPatience(t *testing.T) {
	t.Parallel()
	cases := map[string]struct{ downAfter, patience, givesUpAfter time.Duration }{
		"before admission": {givesUpAfter: api.DefaultPatience},
		"while following":  {downAfter: time.Minute, givesUpAfter: time.Minute + api.DefaultPatience},
		"with more":        {patience: 5 * time.Minute, givesUpAfter: 5 * time.Minute},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				f := servicetest.New(t)
				f.Temporal.Workflow = lasting(time.Hour)
				time.AfterFunc(c.downAfter, func() { f.Temporal.Down.Store(true) })
				synctest.Wait()

				start := time.Now()
				outcome, err := f.Stop(t.Context(), service.Call{RequestID: "r1", Patience: c.patience}, "web")
				require.Equal(t, sandbox.CodeUnavailable, sandbox.CodeOf(err))
				require.ErrorContains(t, err, "cannot reach Temporal at temporal.test:7233")
				require.ErrorContains(t, err, "--request-id r1")
				require.Equal(t, "r1", outcome.RequestID)
				require.WithinDuration(t, start.Add(c.givesUpAfter), time.Now(), time.Second)
			})
		})
	}
}

func TestACallOutlastsOutagesThatAreShorterThanItsPatience(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := servicetest.New(t)
		f.Temporal.Workflow = lasting(time.Minute)
		f.Temporal.Down.Store(true)
		time.AfterFunc(5*time.Second, func() { f.Temporal.Down.Store(false) })
		time.AfterFunc(10*time.Second, func() { f.Temporal.Down.Store(true) })
		time.AfterFunc(15*time.Second, func() { f.Temporal.Down.Store(false) })

		_, err := f.Stop(t.Context(), service.Call{}, "web")
		require.NoError(t, err)
		require.Equal(t, wire.Stop, f.OnlyRequest().Op)
	})
}

func TestARefusalIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	refusals := map[sandbox.Code]error{
		sandbox.CodeConflict: sandbox.CodeConflict.Errorf("the queue is full"),
		sandbox.CodeDenied:   serviceerror.NewPermissionDenied("no", ""),
	}
	for code, refusal := range refusals {
		f := servicetest.New(t)
		f.Temporal.Refusal = refusal
		var news []api.Progress
		_, err := f.Stop(t.Context(), followedCall(&news), "web")
		require.Equal(t, code, sandbox.CodeOf(err))
		require.Empty(t, news)
	}
}
