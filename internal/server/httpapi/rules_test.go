package httpapi_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/httpapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// routes returns the pattern of each route of the OpenAPI document, and of those beside it.
func (w *worker) routes() []string {
	patterns := []string{"GET /metrics", "POST " + api.ObservePath, "GET " + api.Prefix + "/openapi.json"}
	for path, methods := range w.document().Paths {
		for method := range methods {
			patterns = append(patterns, strings.ToUpper(method)+" "+api.Prefix+path)
		}
	}
	require.Greater(w.t, len(patterns), 50)
	return slices.Sorted(slices.Values(patterns))
}

// sendAs is send for the holder of a token.
func (w *worker) sendAs(token, request, body string) answer {
	w.t.Helper()
	return w.send(request, body, http.Header{
		"Authorization":   {"Bearer " + token},
		"Content-Type":    {"application/json"},
		"Idempotency-Key": {"r1"},
	})
}

func TestEveryRouteHasARule(t *testing.T) {
	t.Parallel()
	for _, pattern := range newWorker(t).routes() {
		assert.True(t, httpapi.HasRule(pattern), "%s needs a line in rules.go", pattern)
	}
}

func TestARouteWithNoRuleIsRefusedEvenForTheWorkersToken(t *testing.T) {
	t.Parallel()
	routes := http.NewServeMux()
	routes.HandleFunc("GET /new", func(http.ResponseWriter, *http.Request) { t.Error("the route was called") })
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/new", nil)
	request.Header.Set("Authorization", "Bearer "+servicetest.Token)
	response := httptest.NewRecorder()
	(&httpapi.Server{Token: servicetest.Token}).Guarded(routes).ServeHTTP(response, request)
	require.Equal(t, http.StatusForbidden, response.Code)
}

// team is a worker with a token of each kind, and a sandbox of alice's that has a turn, an upload and an operation.
type team struct {
	*worker
	tokens map[string]string
	// fill turns a pattern or a body into one for alice's sandbox.
	fill *strings.Replacer
	// private is what only those who see that sandbox may be told.
	private []string
	box     records.Sandbox
}

func newTeam(t *testing.T) *team {
	w := newWorker(t)
	held := map[string]string{"admin": servicetest.Token, "nobody": ""}
	for name, role := range map[string]sandbox.Role{
		"root": sandbox.RoleAdmin, "alice": sandbox.RoleUser, "bob": sandbox.RoleUser, "viewer": sandbox.RoleViewer,
		"revoked": sandbox.RoleAdmin,
	} {
		held[name] = w.AddToken(sandbox.TokenSpec{Name: name, Role: role}).Value
	}
	held["expired"] = w.AddToken(sandbox.TokenSpec{Name: "expired", Role: sandbox.RoleAdmin, Expires: 1}).Value
	require.NoError(t, w.RemoveToken(t.Context(), "revoked"))

	box := w.AddSandbox("web", servicetest.OwnedBy("alice"), servicetest.InState(sandbox.Recycled),
		func(record *records.Sandbox) { record.Current = records.Placement{Generation: 1} })
	w.AddTurn(box, "her prompt", "her reply")
	conversation, err := w.Store.Box(box.ID).Conversation(t.Context(), sandbox.Ref{Sandbox: "web"})
	require.NoError(t, err)
	upload := w.sendAs(held["alice"], "POST "+api.Prefix+"/sandboxes/web/uploads", "her upload")
	w.Temporal.Progress["respawn/web/earlier"] = dispatch.Progress{Op: wire.Restart, By: &box.Owner, Running: true}
	run := w.Store.Run("web", "earlier")
	for _, part := range []store.RunPart{store.RunPatch, store.RunChanges} {
		require.NoError(t, run.Save(t.Context(), part, func(w io.Writer) error {
			_, err := io.WriteString(w, "her patch")
			return err
		}))
	}
	require.NoError(t, store.SaveRunReceipt(t.Context(), run, records.RunReceipt[wire.Result]{Owner: box.Owner}))
	w.AddSandbox("copy-of-hers", servicetest.OwnedBy("alice"))
	fill := strings.NewReplacer(
		"{sandbox}", "web", "{conversation}", "main", "{turn}", "1", "{request}", "earlier", "{tree}", "mine",
		"{host}", "there", "{token}", "spare", "{id}", conversation.ID, "{sandbox id}", box.ID,
		"{checksum}", decode[api.Uploaded](t, upload, http.StatusOK).Checksum)
	private := []string{
		"her prompt", "her reply", "her upload", "her patch", "alice", `"Restart"`, box.CreatedAt.Format(time.RFC3339),
	}
	return &team{worker: w, tokens: held, fill: fill, private: private, box: box}
}

// inputs has a query and a body that take a route past its checks of form, by the end of its pattern.
var inputs = map[string]struct{ query, body string }{
	"POST /api/v1/sandboxes":            {body: `{"name": "other"}`},
	"GET /api/v1/sandboxes":             {query: "id=web&id={sandbox id}"},
	"PATCH /api/v1/sandboxes/{sandbox}": {body: `{"spec": {"model": "large"}}`},
	"POST /api/v1/app-conversations":    {body: `{"sandbox_id": "{sandbox id}"}`},
	"GET /api/v1/app-conversations":     {query: "ids={id}"},
	"POST /api/v1/tokens":               {body: `{"name": "spare"}`},
	"/start-tasks":                      {query: "ids=web.main.earlier"},
	"/send-message":                     {body: `{"content": [{"text": "hello"}]}`},
	"/wait":                             {query: "conversation=web&timeout=0"},
	"/prompt":                           {body: `{"text": "hello"}`},
	"/steer":                            {body: `{"text": "hello"}`},
	"/try":                              {body: `{"text": "hello"}`},
	"/adopt":                            {body: `{"winner": "copy-of-hers"}`},
	"/bisect":                           {body: `{"command": ["true"]}`},
	"/run":                              {body: `{"text": "hello"}`},
	"/fork":                             {body: `{"to": "copy"}`},
	"/conversations":                    {body: `{"name": "other"}`},
	"/import":                           {body: `{"upload": "{checksum}"}`},
	"/sync":                             {query: "upload={checksum}"},
	"/exec":                             {body: `{"command": ["true"]}`},
	"/restore":                          {query: "checkpoint=1"},
	"/applied":                          {query: "checkpoint=1"},
	"/merged":                           {query: "commit=1"},
	"/files":                            {query: "path=notes"},
	api.ObservePath:                     {body: "[]"},
}

// callAs calls a route on alice's sandbox, with what respell puts in the place of its name.
func (m *team) callAs(name, pattern string, respell *strings.Replacer) answer {
	m.t.Helper()
	request, body := pattern, ""
	for end, input := range inputs {
		if strings.HasSuffix(pattern, end) {
			request, body = pattern+"?"+input.query, input.body
		}
	}
	got := m.sendAs(m.tokens[name], respell.Replace(m.fill.Replace(request)), respell.Replace(m.fill.Replace(body)))
	require.NotEqual(m.t, http.StatusUnprocessableEntity, got.status, "%s needs a line in inputs: %s", pattern, got.body)
	return got
}

var asItIs = strings.NewReplacer()

// mayCall says what docs/tokens.md does, without the table of rules.
func mayCall(name, pattern string) bool {
	method, path, _ := strings.Cut(pattern, " ")
	hasPart := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(path+"/", "/"+part+"/") })
	}
	switch name {
	case "admin":
		return true
	case "root":
		return path != api.ObservePath
	case "viewer":
		return method == http.MethodGet && !hasPart("bundle", "work", "working-trees")
	default:
		return !hasPart("tokens", "drain", "metrics", "internal")
	}
}

func TestEveryRoleAgainstEveryRoute(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"admin", "root", "alice", "bob", "viewer", "revoked", "expired", "nobody"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newTeam(t)
			patterns := m.routes()
			if name == "revoked" {
				// Each refusal waits for a new reading of the bucket, which requests at one time share.
				m.inParallel(patterns, func(pattern string) { m.checkRole(name, pattern) })
				return
			}
			for _, pattern := range patterns {
				m.checkRole(name, pattern)
			}
		})
	}
}

func (m *team) inParallel(patterns []string, check func(pattern string)) {
	var checking sync.WaitGroup
	for _, pattern := range patterns {
		checking.Go(func() { check(pattern) })
	}
	checking.Wait()
}

func (m *team) checkRole(name, pattern string) {
	t := m.t
	before := len(m.Temporal.Submitted())
	got := m.callAs(name, pattern, asItIs)
	submitted := m.Temporal.Submitted()[before:]
	where := fmt.Sprintf("%s answered %.200s", pattern, got.body)
	switch {
	case name == "revoked" || name == "expired" || name == "nobody":
		assert.Equal(t, http.StatusUnauthorized, got.status, where)
		assert.Contains(t, got.body, `"code":"denied"`, where)
		assert.Empty(t, submitted, where)
	case !mayCall(name, pattern):
		assert.Equal(t, http.StatusForbidden, got.status, where)
		assert.Contains(t, got.body, `"code":"denied"`, where)
		assert.Empty(t, submitted, where)
	case name == "bob":
		assert.NotContains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, got.status, where)
		for _, text := range m.private {
			assert.NotContains(t, got.body, text, where)
		}
		for _, request := range submitted {
			assert.NotContains(t, []string{request.Sandbox, request.Origin.From.Sandbox}, "web", where)
		}
	default:
		assert.NotContains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, got.status, where)
		assert.NotRegexp(t, "there is no (sandbox|conversation|patch)|has not started|null]", got.body, where)
		for _, request := range submitted {
			assert.NotEqual(t, "viewer", name, where)
			assert.Equal(t, name, request.By.String(), where)
			assert.Equal(t, name == "alice", request.By.Restricted, where)
		}
	}
}

func TestAnothersSandboxAnswersExactlyAsOneThatDoesNotExist(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	const noID = "0123456789abcdef"
	conversation := m.fill.Replace("{id}")
	noConversation := "01234567-89ab-cdef" + conversation[18:]
	byName := strings.NewReplacer("web", "nil", m.box.ID, noID, conversation, noConversation)
	back := strings.NewReplacer("nil", "web", noID, m.box.ID, noConversation, conversation)
	for _, pattern := range m.routes() {
		if strings.HasSuffix(pattern, "/openapi.json") || strings.HasSuffix(pattern, "/df") {
			continue // The first is long, and the second counts bob's own uploads.
		}
		if strings.HasSuffix(pattern, "/run") {
			continue // It makes its sandbox, so it must say that a name is taken.
		}
		for foreign, missing := range map[*strings.Replacer]*strings.Replacer{
			asItIs:                               byName,
			strings.NewReplacer("web", m.box.ID): strings.NewReplacer("web", noID, m.box.ID, noID, conversation, noConversation),
		} {
			got, want := m.callAs("bob", pattern, foreign), m.callAs("bob", pattern, missing)
			assert.Equal(t, want.status, got.status, pattern)
			assert.Equal(t, back.Replace(want.body), got.body, pattern)
		}
	}
}

func TestOnlyAnAdminIsToldWhereTemporalIs(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	m.Info.TemporalUI = "http://ui.temporal.test"
	for name, isTold := range map[string]bool{"root": true, "alice": false, "viewer": false} {
		info := m.callAs(name, "GET /api/v1/info", asItIs).body
		stop := m.callAs(name, "POST /api/v1/sandboxes/web/stop", asItIs).body
		assert.Equal(t, isTold, strings.Contains(info, "temporal.test"), name)
		assert.Equal(t, isTold, strings.Contains(stop, "temporal.test"), name)
		assert.Equal(t, isTold, strings.Contains(m.callAs(name, "GET /api/v1/checks", asItIs).body, "storage"), name)
	}
}

func TestAViewerCopiesOnlyFromTheWorkspace(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	for _, path := range []string{"/proc/1/environ", "../../etc", "/workspace-other", "/"} {
		got := m.sendAs(m.tokens["viewer"], "GET /api/v1/sandboxes/web/files?path="+path, "")
		assert.Equal(t, http.StatusForbidden, got.status, path)
	}
}

func TestARequestThatIsPassedOnKeepsItsCallersToken(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	alice := w.AddToken(sandbox.TokenSpec{Name: "alice"})
	seen := map[string]string{}
	var mu sync.Mutex
	w.addPeer(func(out http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		seen[path.Base(r.URL.Path)] = r.Header.Get("Authorization")
		out.Header().Set("Connection", "close")
		http.NotFound(out, r)
	})

	w.sendAs(alice.Value, "GET /api/v1/sandboxes/web/bundle", "")
	w.sendAs(alice.Value, "POST /api/v1/sandboxes/web/exec", `{"command": ["true"]}`)
	mu.Lock()
	defer mu.Unlock()
	require.Equal(t, map[string]string{
		"bundle":      "Bearer " + alice.Value,
		"exec-stream": "Bearer " + alice.Value,
		"look":        "Bearer " + servicetest.Token,
	}, seen)
}

// addPeer adds alice's sandbox web on the host there, whose worker is played by a handler.
func (w *worker) addPeer(peer http.HandlerFunc) {
	server := httptest.NewServer(peer)
	w.t.Cleanup(server.Close)
	host := records.Host{Name: "there", URL: server.URL, SeenAt: time.Now(), Interval: time.Hour, Timeout: 5 * time.Hour}
	host.Features = records.Features()
	require.NoError(w.t, w.Store.SaveHost(w.t.Context(), host))
	w.AddSandbox("web", servicetest.OwnedBy("alice"), func(record *records.Sandbox) { record.Current.Host = "there" })
}

func TestARevocationByAnotherWorkerEndsOpenStreams(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	alice := w.AddToken(sandbox.TokenSpec{Name: "alice"})
	w.AddSandbox("local", servicetest.OwnedBy("alice"))
	w.Temporal.Workflow = func(ctx context.Context, _ func(dispatch.Event)) (wire.Result, error) {
		<-ctx.Done()
		return wire.Result{}, ctx.Err()
	}
	relayEnded := make(chan struct{})
	w.addPeer(func(out http.ResponseWriter, r *http.Request) {
		defer close(relayEnded)
		assert.NoError(t, http.NewResponseController(out).EnableFullDuplex())
		assert.NoError(t, http.NewResponseController(out).Flush())
		_, _ = io.Copy(io.Discard, r.Body)
	})
	open := func(method, path string, body io.Reader) (*http.Response, error) {
		r, err := http.NewRequestWithContext(t.Context(), method, w.url+api.Prefix+path, body)
		if err != nil {
			return nil, err
		}
		r.Header.Set("Authorization", "Bearer "+alice.Value)
		return http.DefaultClient.Do(r)
	}
	endless := func(start string) io.Reader {
		rest, unused := io.Pipe()
		t.Cleanup(func() { _ = unused.Close() })
		return io.MultiReader(strings.NewReader(start), rest)
	}

	events, err := open(http.MethodGet, "/sandboxes/local/conversations/main/turns/1/events", nil)
	require.NoError(t, err)
	defer events.Body.Close()
	progress, err := open(http.MethodPost, "/sandboxes/local/stop?follow=true", nil)
	require.NoError(t, err)
	defer progress.Body.Close()
	relayed, err := open(http.MethodPost, "/sandboxes/web/ssh-stream", endless("SSH-2.0-client"))
	require.NoError(t, err)
	defer relayed.Body.Close()

	require.NoError(t, w.Store.RemoveToken(t.Context(), "alice"))
	for _, response := range []*http.Response{events, relayed} {
		stream, err := api.ReadResponse(response)
		require.NoError(t, err)
		_, err = io.ReadAll(stream)
		require.Equal(t, sandbox.CodeDenied, sandbox.CodeOf(err), err)
	}
	lines, _ := io.ReadAll(progress.Body)
	require.Contains(t, string(lines), tokens.ErrUnknown.Error())
	<-relayEnded
}

func TestAUsersStartTaskSaysWhyItsSandboxWasNotMade(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	alice := w.AddToken(sandbox.TokenSpec{Name: "alice"})
	const start = "POST /api/v1/app-conversations"
	require.Equal(t, http.StatusOK, w.sendAs(alice.Value, start, "{}").status)
	creation := w.OnlyRequest()
	w.Temporal.Progress[creation.WorkflowID()] = dispatch.Progress{Op: wire.Create, By: &creation.By}
	w.Temporal.EndWith(wire.Result{}, sandbox.CodeCapacity.Errorf("over its quota"))

	got := w.sendAs(alice.Value, start, `{"initial_message": {"content": [{"text": "hello"}]}}`)
	require.Equal(t, http.StatusOK, got.status, got.body)
	require.Contains(t, got.body, "over its quota")
}
