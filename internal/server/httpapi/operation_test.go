package httpapi_test

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

var cloningBegan = dispatch.Event{WorkflowID: "respawn/web/r1", Seq: 5, Step: wire.Step{Label: api.StepCloning}}

// newsIn returns the lines of an answer that was followed, less those that only keep it alive.
func newsIn(t *testing.T, a answer) []api.Progress {
	t.Helper()
	require.Equal(t, http.StatusOK, a.status)
	require.Equal(t, api.ProgressType, a.header.Get("Content-Type"))
	var news []api.Progress
	for line := range strings.Lines(a.body) {
		var progress api.Progress
		require.NoError(t, json.Unmarshal([]byte(line), &progress))
		if !reflect.ValueOf(progress).IsZero() {
			news = append(news, progress)
		}
	}
	return news
}

func TestAnOperationIsAnsweredWith202OnlyIfItIsDetached(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	w.AddSandbox("web")
	w.Temporal.EndWith(wire.Result{State: sandbox.Stopped}, nil)

	outcome := decode[map[string]any](t, w.call("POST /sandboxes/web/stop?detach=true", ""), http.StatusAccepted)
	require.Subset(t, outcome, map[string]any{"request_id": "r1", "state": "running", "status": "RUNNING"})
	outcome = decode[map[string]any](t, w.call("POST /sandboxes/web/stop", ""), http.StatusOK)
	require.Subset(t, outcome, map[string]any{"state": "stopped", "status": "PAUSED", "success": true})
}

func TestASummaryIsNeverAnsweredWith202(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	uploaded := decode[api.Uploaded](t, w.call("POST /sandboxes/web/uploads", "all is well"), http.StatusOK)
	w.Temporal.EndWith(wire.Result{Summary: uploaded.Checksum}, nil)

	got := w.call("POST /sandboxes/web/conversations/main/summary?detach=true", "")
	require.Equal(t, "all is well", decode[api.Summary](t, got, http.StatusOK).Text)
}

func TestOnlyAKeyThatIsNotFreshMayBeARepeat(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	w.Temporal.EndWith(wire.Result{State: sandbox.Stopped}, nil)
	require.Equal(t, http.StatusNotFound, w.call("POST /sandboxes/gone/stop", "").status)
	require.Equal(t, http.StatusOK, w.call("POST /sandboxes/gone/stop?fresh_key=true", "").status)
}

func TestAFollowedOperationEndsWithItsAnswer(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	w.AddSandbox("web")
	w.Temporal.EndWith(wire.Result{State: sandbox.Stopped}, nil, cloningBegan)

	news := newsIn(t, w.call("POST /sandboxes/web/stop?follow=true", ""))
	require.Len(t, news, 3)
	require.Equal(t, &api.Ticket{RequestID: "r1", WorkflowID: "respawn/web/r1"}, news[0].Admitted)
	require.Equal(t, &api.StepNews{WorkflowID: "respawn/web/r1", Seq: 5, Label: api.StepCloning}, news[1].Step)
	require.Nil(t, news[2].End.Error)
	require.JSONEq(t, w.call("POST /sandboxes/web/stop", "").body, string(news[2].End.Answer))
}

func TestAFollowedOperationHasItsFailureInTheLastLine(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	cause := &sandbox.Error{Code: sandbox.CodeFailed, Message: "no such branch", Step: api.StepCloning}
	w.Temporal.EndWith(wire.Result{}, cause, cloningBegan)

	news := newsIn(t, w.call("POST /sandboxes?follow=true", `{"name":"web"}`))
	require.Len(t, news, 3)
	require.Equal(t, cause, news[2].End.Error)
	var known map[string]any
	require.NoError(t, json.Unmarshal(news[2].End.Answer, &known))
	require.Subset(t, known, map[string]any{"name": "web", "request_id": "r1", "success": false})

	news = newsIn(t, w.call("POST /sandboxes?follow=true", `{"name":"Web!"}`))
	require.Len(t, news, 1)
	require.Equal(t, sandbox.CodeInvalid, news[0].End.Error.Code)
}

func TestAFollowedOperationIsKeptAliveUntilItsCallerLeaves(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	stoppedFollowing := make(chan struct{})
	w.Temporal.Workflow = func(ctx context.Context, _ func(dispatch.Event)) (wire.Result, error) {
		defer close(stoppedFollowing)
		<-ctx.Done()
		return wire.Result{}, ctx.Err()
	}
	address := w.url + api.Prefix + "/sandboxes/web/stop?follow=true"
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+servicetest.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)

	lines := json.NewDecoder(response.Body)
	for {
		var progress api.Progress
		require.NoError(t, lines.Decode(&progress))
		if reflect.ValueOf(progress).IsZero() {
			break
		}
	}
	require.NoError(t, response.Body.Close())
	<-stoppedFollowing
}

// A released client put what its caller gave it straight into a request. Now that passes through a
// route, and the request must come out the same, or else its digest changes.
func TestWhatAClientIsGivenReachesTheRequestUnchanged(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	w.AddSandbox("web")
	client := starter.New(starter.Config{URL: w.url, Token: servicetest.Token})
	ctx := t.Context()
	options := func(more ...starter.Option) []starter.Option {
		return append(more, starter.RequestID("r1"), starter.Detach())
	}
	requireSubmitted := func(want wire.Request, err error) {
		t.Helper()
		require.NoError(t, err)
		submitted := w.Temporal.Submitted()
		want.ID = "r1"
		require.Equal(t, want, submitted[len(submitted)-1])
	}

	agent := sandbox.Agent{Command: []string{"acp", "<&>"}, StateEnv: "ACP_HOME", SessionFiles: []string{"*.json"}}
	spec := sandbox.Spec{
		Image:        "debian",
		Agent:        agent,
		Model:        "m",
		Repo:         "https://git.test/repo",
		Branch:       "main",
		Git:          sandbox.Git{Name: "Ada", Email: "ada@git.test", TokenSecret: "GIT_TOKEN_FOR_TESTS"},
		Setup:        "/home/ada/setup.sh",
		Labels:       map[string]string{"team": ""},
		Env:          map[string]string{"GREETING": "grüß <dich>"},
		Secrets:      []string{servicetest.SecretName},
		Network:      sandbox.NetworkDefault,
		CPUs:         1.5,
		Memory:       1<<30 + 1,
		SetupTimeout: sandbox.Duration(90 * time.Second),
		TurnTimeout:  sandbox.Never,
		Idle:         sandbox.Idle{Pause: sandbox.Never, Stop: sandbox.Duration(48 * time.Hour)},
		Checkpoint:   sandbox.CheckpointPolicy{Exclude: []string{"*.log"}},
	}
	uploads := sandbox.Uploads{Setup: strings.Repeat("a", 64)}
	title := strings.Repeat("long ", 100)
	_, err := client.Create(ctx, "new", spec, options(starter.Uploaded(uploads), starter.Title(title))...)
	change := &wire.Change{Spec: spec, Uploads: uploads}
	requireSubmitted(wire.Request{Op: wire.Create, Sandbox: "new", Change: change, Origin: wire.Origin{Title: title}}, err)

	_, err = client.Set(ctx, "web", starter.Change{Replace: true, Unset: []string{"env.A"}}, options()...)
	change = &wire.Change{Replace: true, Unset: []string{"env.A"}}
	requireSubmitted(wire.Request{Op: wire.Set, Sandbox: "web", Change: change}, err)

	_, err = client.Reset(ctx, "web", options(starter.Force(), starter.KeepWorkspace())...)
	requireSubmitted(wire.Request{Op: wire.Reset, Sandbox: "web", Force: true, KeepWorkspace: true}, err)
	_, err = client.Recycle(ctx, "web", options(starter.Force())...)
	requireSubmitted(wire.Request{Op: wire.Recycle, Sandbox: "web", Force: true}, err)
	_, err = client.Archive(ctx, "web", options(starter.Force())...)
	requireSubmitted(wire.Request{Op: wire.Archive, Sandbox: "web", Force: true}, err)
	_, err = client.Restore(ctx, "web", "c1", options(starter.Force())...)
	requireSubmitted(wire.Request{Op: wire.Restore, Sandbox: "web", Checkpoint: "c1", Force: true}, err)
	_, err = client.Abort(ctx, "web", "a&b", options()...)
	requireSubmitted(wire.Request{Op: wire.Abort, Sandbox: "web", Target: "a&b"}, err)
	_, err = client.Drain(ctx, "east", options(starter.Force())...)
	requireSubmitted(wire.Request{Op: wire.Drain, Host: "east", Force: true}, err)
	_, err = client.Undrain(ctx, "east", options()...)
	requireSubmitted(wire.Request{Op: wire.Drain, Host: "east", Undo: true}, err)

	idea := sandbox.Ref{Sandbox: "web", Conversation: "idea"}
	_, err = client.Cancel(ctx, idea, "r0", options()...)
	requireSubmitted(wire.Request{Op: wire.Cancel, Sandbox: "web", Conversation: "idea", Target: "r0"}, err)
	_, err = client.RemoveConversation(ctx, idea, options(starter.Force())...)
	requireSubmitted(wire.Request{Op: wire.RemoveConversation, Sandbox: "web", Conversation: "idea", Force: true}, err)

	lineage := starter.Lineage{Parent: sandbox.Ref{Sandbox: "other"}, Agent: agent, Model: "m"}
	origin := wire.Origin{From: lineage.Parent, Agent: agent, Model: "m"}
	_, err = client.New(ctx, idea, lineage, options()...)
	requireSubmitted(wire.Request{Op: wire.New, Sandbox: "web", Conversation: "idea", Origin: origin}, err)

	branch := starter.Branch{Lineage: lineage, At: new(0), Drop: []sandbox.Range{{First: 1, Last: 2}}, WithSystem: true}
	origin.From.Conversation = sandbox.MainConversation
	origin.At = branch.At
	origin.Drop = branch.Drop
	origin.WithSystem = true
	_, err = client.Fork(ctx, idea, branch, options()...)
	requireSubmitted(wire.Request{Op: wire.Fork, Sandbox: "web", Conversation: "idea", Origin: origin}, err)
}

func TestAClientGetsThePromptsStepsEventsAndReply(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	w.AddTurn(w.AddSandbox("web"), "ping", "pong")
	waiting := dispatch.Event{WorkflowID: "respawn/web/r1", Seq: 5, Step: wire.Step{Label: "Waiting", Turn: 1}}
	w.Temporal.EndWith(wire.Result{Turn: 1}, nil, waiting)

	var seen []string
	observer := starter.Observer{
		Admitted: func(starter.Ticket) { seen = append(seen, "admitted") },
		Step:     func(step starter.Step) { seen = append(seen, step.Label) },
		Event:    func(event sandbox.Event) { seen = append(seen, string(event.Kind)) },
	}
	client := starter.New(starter.Config{URL: w.url, Token: servicetest.Token})
	reply, err := client.Prompt(t.Context(), sandbox.Ref{Sandbox: "web"}, "ping", starter.Observe(observer))
	require.NoError(t, err)
	require.Equal(t, "pong", reply.Reply)
	require.Equal(t, []string{"admitted", "Waiting", "prompt", "message", "end"}, seen)
}
