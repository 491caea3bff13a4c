package httpapi_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/httpapi"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// worker serves the routes of a service that runs on fakes.
type worker struct {
	*servicetest.Fixture
	t   *testing.T
	url string
}

func newWorker(t *testing.T) *worker {
	t.Helper()
	fixture := servicetest.New(t)
	routes := &httpapi.Server{
		Service: fixture.Service,
		Token:   servicetest.Token,
		Metrics: http.NotFoundHandler(),
		Health: func(context.Context) []sandbox.Check {
			return []sandbox.Check{{Name: "bucket", OK: true}, {Name: "engine"}}
		},
		Checks: func(context.Context) []sandbox.Check {
			return []sandbox.Check{{Name: "bucket", OK: true}, {Name: "engine"}, {Name: "storage", OK: true}}
		},
	}
	server := httptest.NewServer(routes.Handler())
	t.Cleanup(server.Close)
	return &worker{Fixture: fixture, t: t, url: server.URL}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// send makes a request, given as "METHOD /path" with the whole of its path.
func (w *worker) send(request, body string, header http.Header) answer {
	w.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(w.t.Context(), method, w.url+path, strings.NewReader(body))
	require.NoError(w.t, err)
	r.Header = header
	response, err := http.DefaultClient.Do(r)
	require.NoError(w.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	return answer{status: response.StatusCode, header: response.Header, body: string(text)}
}

// call is send for a route of the API, with the token and the request id r1.
func (w *worker) call(route, body string) answer {
	w.t.Helper()
	return w.send(strings.Replace(route, " ", " "+api.Prefix, 1), body, http.Header{
		"Authorization":   {"Bearer " + servicetest.Token},
		"Content-Type":    {"application/json"},
		"Idempotency-Key": {"r1"},
	})
}

// decode reads an answer that must have the status.
func decode[T any](t *testing.T, a answer, status int) T {
	t.Helper()
	require.Equal(t, status, a.status, a.body)
	var value T
	require.NoError(t, json.Unmarshal([]byte(a.body), &value))
	return value
}

type document struct {
	Paths      map[string]map[string]json.RawMessage
	Components struct{ Schemas map[string]json.RawMessage }
}

func (w *worker) document() document {
	w.t.Helper()
	return decode[document](w.t, w.call("GET /openapi.json", ""), http.StatusOK)
}

func TestEveryRouteNeedsTheToken(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	requests := []string{"GET /metrics", "POST " + api.ObservePath, "GET " + api.Prefix + "/openapi.json", "GET /unknown"}
	parameter := regexp.MustCompile(`\{\w+\}`)
	for path, methods := range w.document().Paths {
		for method := range methods {
			requests = append(requests, strings.ToUpper(method)+" "+api.Prefix+parameter.ReplaceAllString(path, "1"))
		}
	}
	require.Greater(t, len(requests), 50)

	for _, request := range requests {
		for _, header := range []http.Header{{}, {"Authorization": {"Bearer wrong"}}, {"X-Session-Api-Key": {"wrong"}}} {
			refusal := w.send(request, "", header)
			require.Equal(t, http.StatusUnauthorized, refusal.status, request)
			require.Equal(t, "Bearer", refusal.header.Get("WWW-Authenticate"))
		}
	}
	require.Empty(t, w.Temporal.Submitted())
}

func TestTheTokenMayComeInTheHeaderOfOpenHands(t *testing.T) {
	t.Parallel()
	got := newWorker(t).send("GET "+api.Prefix+"/info", "", http.Header{"X-Session-Api-Key": {servicetest.Token}})
	info := decode[api.Info](t, got, http.StatusOK)
	require.Equal(t, servicetest.Host, info.Host)
	require.True(t, info.Follows)
}

func TestHealthNeedsNoTokenAndOnlyNamesWhatFails(t *testing.T) {
	t.Parallel()
	health := newWorker(t).send("GET /health", "", http.Header{})
	require.Equal(t, http.StatusServiceUnavailable, health.status)
	require.JSONEq(t, `{"bucket":true,"engine":false}`, health.body)
}

func TestLiveNeedsNoTokenAndHoldsWhileHealthFails(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	require.Equal(t, http.StatusServiceUnavailable, w.send("GET /health", "", http.Header{}).status)
	require.Equal(t, http.StatusOK, w.send("GET /live", "", http.Header{}).status)
}

func TestTheDocumentKeepsTheSchemaNamesThatGeneratedClientsHave(t *testing.T) {
	t.Parallel()
	names := strings.Fields(`
		Aborted AppConversation Cancelled Check Checkpoint CheckpointPolicy Conversation CreateInputBody Drained Edit
		Error Event ExecInputBody ExecResult Failure ForkInputBody Git Host Idle Info Item Message NewInputBody NextIdle
		Operation OperationStatus Outcome PageAppConversation PageSandboxInfo PlanItem Queued Range Reply Sandbox
		SandboxInfo SetInputBody Spec StartRequest StartTask Steered Success Summary SummaryInputBody TextInputBody
		ToolCall Turn Uploads Usage`)
	schemas := newWorker(t).document().Components.Schemas
	for _, name := range names {
		require.NotEmpty(t, schemas[name], name)
	}
}

func TestAFailureHasTheStatusForItsCode(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	statuses := map[sandbox.Code]int{
		sandbox.CodeInvalid:     http.StatusBadRequest,
		sandbox.CodeDenied:      http.StatusUnauthorized,
		sandbox.CodeNotFound:    http.StatusNotFound,
		sandbox.CodeConflict:    http.StatusConflict,
		sandbox.CodeCancelled:   http.StatusConflict,
		sandbox.CodeCapacity:    http.StatusTooManyRequests,
		sandbox.CodeUnavailable: http.StatusServiceUnavailable,
		sandbox.CodeFailed:      http.StatusInternalServerError,
	}
	for code, status := range statuses {
		cause := &sandbox.Error{Code: code, Message: "no", Step: "Cloning", Compensated: true}
		w.Temporal.EndWith(wire.Result{}, cause)
		require.Equal(t, cause, decode[api.Failure](t, w.call("POST /sandboxes/web/stop", ""), status).Cause)
	}

	for _, internal := range []error{errors.New("no"), guestapi.CodeNotReady.Errorf("no")} {
		w.Temporal.EndWith(wire.Result{}, internal)
		failure := decode[api.Failure](t, w.call("POST /sandboxes/web/stop", ""), http.StatusInternalServerError)
		require.Equal(t, sandbox.CodeFailed, failure.Cause.Code)
	}
}

func TestARequestThatCannotBeServedFailsInTheSameShapeOnEveryKindOfRoute(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	w.AddSandbox("web")
	cases := []struct {
		route, body string
		code        sandbox.Code
	}{
		{"GET /unknown", "", sandbox.CodeNotFound},
		{"GET /sandboxes/other/status", "", sandbox.CodeNotFound},
		{"GET /sandboxes/other/conversations/main/turns", "", sandbox.CodeNotFound},
		{"GET /sandboxes/web/conversations/main/turns/1", "", sandbox.CodeNotFound},
		{"GET /sandboxes/web/conversations/main/turns/2/events", "", sandbox.CodeNotFound},
		{"GET /sandboxes/web/conversations/main/editable?at=1", "", sandbox.CodeNotFound},
		{"GET /sandboxes/web/conversations/main/diff", "", sandbox.CodeNotFound},
		{"GET /sandboxes/web/bundle?have=main", "", sandbox.CodeInvalid},
		{"POST /sandboxes/web/uploads?kind=prompt", "", sandbox.CodeInvalid},
		{"POST /sandboxes/web/restore", "", sandbox.CodeInvalid},
		{"POST /sandboxes/web/conversations/main/prompt", "{", sandbox.CodeInvalid},
		{"POST /sandboxes", `{"colour":"red"}`, sandbox.CodeInvalid},
	}
	for _, c := range cases {
		got := w.call(c.route, c.body)
		status := api.Failure{Cause: &sandbox.Error{Code: c.code}}.GetStatus()
		if got.status == http.StatusUnprocessableEntity {
			// This is huma's status for input that does not fit the document.
			status = got.status
		}
		require.Equal(t, c.code, decode[api.Failure](t, got, status).Cause.Code, c.route)
		require.Contains(t, got.header.Get("Content-Type"), "json", c.route)
	}
	require.Empty(t, w.Temporal.Submitted())
}
