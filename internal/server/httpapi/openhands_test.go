package httpapi_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/httpapi/openhands"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// object is a JSON object as an OpenHands client sees it.
type object = map[string]any

// addConversation adds the conversation web/idea, and returns its id as OpenHands writes it.
func (w *worker) addConversation(state sandbox.State) string {
	w.t.Helper()
	conversation := w.AddConversation(w.AddSandbox("web", servicetest.InState(state)), "idea")
	return strings.ReplaceAll(conversation.ID, "-", "")
}

func TestEachStateHasOneOfOpenHandsStatusWords(t *testing.T) {
	t.Parallel()
	words := map[sandbox.State]openhands.SandboxStatus{
		"":               "STARTING",
		sandbox.Running:  "RUNNING",
		sandbox.Paused:   "PAUSED",
		sandbox.Stopped:  "PAUSED",
		sandbox.Recycled: "PAUSED",
		sandbox.Errored:  "ERROR",
		sandbox.Archived: "MISSING",
		sandbox.Removed:  "MISSING",
	}
	for state, word := range words {
		require.Equal(t, word, openhands.StatusOf(sandbox.Sandbox{State: state}), state)
	}
	during := func(op wire.Op) openhands.SandboxStatus {
		return openhands.StatusOf(sandbox.Sandbox{State: sandbox.Stopped, Operation: &sandbox.Operation{Name: string(op)}})
	}
	require.EqualValues(t, "STARTING", during(wire.Resume))
	require.EqualValues(t, "PAUSED", during(wire.Recycle))
}

func TestPagesGoFromNewestToOldestAndOutlastNewItems(t *testing.T) {
	t.Parallel()
	for route, suffix := range map[string]string{"/sandboxes": "", "/app-conversations": "/main"} {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			type item struct{ Name string }
			type page struct {
				Items []item
				Next  *string `json:"next_page_id"`
			}
			w := newWorker(t)
			search := "GET " + route + "/search?limit=2"
			require.JSONEq(t, `{"items":[],"next_page_id":null}`, w.call(search, "").body)

			w.AddSandbox("b")
			w.AddSandbox("a")
			w.AddSandbox("c")
			first := decode[page](t, w.call(search, ""), http.StatusOK)
			require.Equal(t, []item{{"c" + suffix}, {"a" + suffix}}, first.Items)

			w.AddSandbox("d")
			second := decode[page](t, w.call(search+"&page_id="+*first.Next, ""), http.StatusOK)
			require.Equal(t, page{Items: []item{{"b" + suffix}}}, second)
		})
	}
}

func TestAnUnknownIDInABatchIsNull(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	id := w.addConversation(sandbox.Paused)

	found := decode[[]object](t, w.call("GET /app-conversations?ids=nonsense&ids="+id, ""), http.StatusOK)
	require.Nil(t, found[0])
	require.Subset(t, found[1], object{"id": id, "name": "web/idea", "sandbox_status": "PAUSED"})

	found = decode[[]object](t, w.call("GET /sandboxes?id=other&id="+id[:16], ""), http.StatusOK)
	require.Nil(t, found[0])
	require.Subset(t, found[1], object{"name": "web", "status": "PAUSED"})
}

func TestAStartRequestMayHaveNullAndUnknownFields(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	task := decode[object](t, w.call("POST /app-conversations", `{
		"sandbox_id": null, "parent_conversation_id": null, "initial_message": null, "llm_model": null,
		"title": null, "selected_repository": null, "selected_branch": null, "git_provider": "github"}`), http.StatusOK)

	request := w.OnlyRequest()
	bare := wire.Request{ID: request.ID, Op: wire.Create, Sandbox: request.Sandbox, Change: &wire.Change{}}
	require.Equal(t, bare, request)
	require.Equal(t, object{
		"id":                  request.Sandbox + ".main." + request.ID,
		"status":              "WORKING",
		"detail":              nil,
		"app_conversation_id": nil,
		"sandbox_id":          nil,
	}, task)
}

func TestAStartRequestIsACreationAndThenAPrompt(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	decode[object](t, w.call("POST /app-conversations", `{
		"llm_model": "m", "title": "Mine", "selected_repository": "ada/engine", "selected_branch": "next",
		"initial_message": {"role": "user", "content": [{"type": "text", "text": "a"}, {"text": "b"}]}}`), http.StatusOK)

	// These names come from the key r1, and must be the same in every release.
	id := "start-" + wire.Request{ID: "r1"}.Digest()[:10]
	name := "sandbox-" + wire.Request{ID: id}.Digest()[:10]
	requests := w.Temporal.Submitted()
	require.Len(t, requests, 2)
	require.Equal(t, wire.Request{
		ID:      id,
		Op:      wire.Create,
		Sandbox: name,
		Change:  &wire.Change{Spec: sandbox.Spec{Model: "m", Repo: "https://github.com/ada/engine", Branch: "next"}},
		Origin:  wire.Origin{Title: "Mine"},
	}, requests[0])
	require.Equal(t, id+"+prompt", requests[1].ID)
	require.Equal(t, "a\nb", w.Uploaded(name, requests[1].Prompt.Upload))
}

func TestAStartRequestWithAParentAddsAConversationBesideIt(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	body := `{"parent_conversation_id":"` + w.addConversation(sandbox.Running) + `"}`
	decode[object](t, w.call("POST /app-conversations", body), http.StatusOK)

	request := w.OnlyRequest()
	require.Equal(t, wire.New, request.Op)
	require.Equal(t, "web", request.Sandbox)
	require.Equal(t, wire.Origin{From: sandbox.Ref{Sandbox: "web", Conversation: "idea"}}, request.Origin)
}

func TestAStartTaskFollowsItsRequest(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	id := w.addConversation(sandbox.Running)
	task := func() object {
		return decode[[]object](t, w.call("GET /app-conversations/start-tasks?ids=web.idea.s1", ""), http.StatusOK)[0]
	}
	require.Nil(t, task())

	w.Temporal.Progress["respawn/web"] = dispatch.Progress{Running: true}
	require.Subset(t, task(), object{"status": "WORKING", "sandbox_id": id[:16]})

	setup := wire.Step{Label: api.StepRunningSetup}
	w.Temporal.Progress["respawn/web/s1"] = dispatch.Progress{Op: wire.New, Running: true, Step: setup}
	require.Subset(t, task(), object{"status": "RUNNING_SETUP_SCRIPT", "app_conversation_id": nil})

	w.Temporal.Progress["respawn/web/s1"] = dispatch.Progress{Op: wire.New}
	require.Subset(t, task(), object{"status": "READY", "app_conversation_id": id})

	w.Temporal.EndWith(wire.Result{}, sandbox.CodeFailed.Errorf("setup failed"))
	require.Subset(t, task(), object{"status": "ERROR", "detail": "setup failed"})
}

func TestAMessageIsQueuedUnlessItCannotRun(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	route := "POST /app-conversations/" + w.addConversation(sandbox.Paused) + "/send-message"
	require.Equal(t, http.StatusBadRequest, w.call(route, `{"content":[{"text":"hi"}],"run":false}`).status)

	queued := decode[object](t, w.call(route, `{"content":[{"text":"hi"}],"run":null}`), http.StatusOK)
	require.Subset(t, queued, object{"success": true, "sandbox_status": "PAUSED", "request_id": "r1"})
	require.Equal(t, "web/idea", w.OnlyRequest().Ref().String())
}

func TestAMessageToAnArchivedSandboxFailsAsItsResumeDoes(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	route := "POST /app-conversations/" + w.addConversation(sandbox.Archived) + "/send-message"
	w.Temporal.EndWith(wire.Result{}, sandbox.CodeConflict.Errorf("it is archived"))
	require.Equal(t, http.StatusConflict, w.call(route, `{"content":[{"text":"hi"}]}`).status)
	require.Equal(t, wire.Resume, w.OnlyRequest().Op)
}

func TestClearAnswersWithTheConversationThatWasMade(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	record := w.AddSandbox("web")
	parent := w.AddConversation(record, "idea")
	made := w.AddConversation(record, "fresh")
	w.Temporal.EndWith(wire.Result{Made: &sandbox.Conversation{ID: made.ID}}, nil)

	got := w.call("POST /app-conversations/"+parent.ID+"/clear", "")
	require.Equal(t, "web/fresh", decode[object](t, got, http.StatusOK)["name"])
	require.Equal(t, sandbox.Ref{Sandbox: "web", Conversation: "idea"}, w.OnlyRequest().Origin.From)
}

func TestClearIsNotFoundIfItsResultHasNoConversation(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	got := w.call("POST /app-conversations/"+w.addConversation(sandbox.Running)+"/clear", "")
	require.Equal(t, http.StatusNotFound, got.status)
}
