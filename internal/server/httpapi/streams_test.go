package httpapi_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/sandbox"
)

// addRemoteSandbox adds the sandbox web on the host there, whose worker is played by a handler.
func (w *worker) addRemoteSandbox(peer http.HandlerFunc) records.Sandbox {
	w.t.Helper()
	server := httptest.NewServer(peer)
	w.t.Cleanup(server.Close)
	w.AddHost("there", server.URL)
	return w.AddSandbox("web", func(record *records.Sandbox) {
		record.Current.Host = "there"
		record.Intent = &records.Intent{Making: record.Current}
	})
}

func TestAStreamIsPassedOnToTheWorkerOfItsSandboxsHost(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	w.addRemoteSandbox(func(out http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "1", r.Header.Get("Respawn-Hops"))
		assert.Equal(t, "Bearer "+servicetest.Token, r.Header.Get("Authorization"))
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		out.Header().Set("Content-Type", "text/x-echo")
		_, _ = io.WriteString(out, r.Method+" "+strings.TrimPrefix(r.RequestURI, api.Prefix)+" "+string(body))
	})
	bodies := map[string]string{
		"POST /sandboxes/web/exec-stream":                      "frames",
		"POST /sandboxes/web/port-stream":                      "80",
		"POST /sandboxes/web/ssh-stream":                       "SSH-2.0-client",
		"PUT /sandboxes/web/files?path=a":                      "a tar",
		"GET /sandboxes/web/files?path=a":                      "",
		"GET /sandboxes/web/bundle":                            "",
		"GET /sandboxes/web/work":                              "",
		"GET /sandboxes/web/unsaved":                           "",
		"GET /sandboxes/web/working-trees/a/changes":           "",
		"POST /sandboxes/web/working-trees/a/compare":          "{}",
		"GET /sandboxes/web/setup-log":                         "",
		"GET /sandboxes/web/conversations/main/commands":       "",
		"GET /sandboxes/web/conversations/main/turns/1/events": "",
	}
	for route, body := range bodies {
		got := w.call(route, body)
		require.Equal(t, route+" "+body, got.body)
		require.Equal(t, []string{"text/x-echo"}, got.header.Values("Content-Type"))
	}
}

func TestWorkersStopPassingAStreamOnAfterThreeHops(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	own, err := url.Parse(w.url)
	require.NoError(t, err)
	// The other host's address leads back to this worker, as one that is advertised wrongly may.
	hops := make(chan string, 10)
	w.addRemoteSandbox(func(out http.ResponseWriter, r *http.Request) {
		select {
		case hops <- r.Header.Get("Respawn-Hops"):
			httputil.NewSingleHostReverseProxy(own).ServeHTTP(out, r)
		default:
			out.WriteHeader(http.StatusLoopDetected)
		}
	})

	got := w.call("GET /sandboxes/web/conversations/main/commands", "")
	require.Empty(t, decode[[]sandbox.Command](t, got, http.StatusOK))
	require.Len(t, hops, 3)
	require.Equal(t, []string{"1", "2", "3"}, []string{<-hops, <-hops, <-hops})
}

func TestAStreamFailsIfTheOtherWorkerHangsUp(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	w.addRemoteSandbox(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })

	got := w.call("GET /sandboxes/web/files?path=a", "")
	failure := decode[api.Failure](t, got, http.StatusServiceUnavailable)
	require.Contains(t, failure.Cause.Message, `the worker of host "there" cannot be reached`)
}

func TestACommandIsRunThroughTheOtherWorker(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	w.addRemoteSandbox(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path != api.Prefix+"/sandboxes/web/exec-stream" {
			http.NotFound(out, r)
			return
		}
		assert.NoError(t, guestapi.WriteStream(out, func(frames io.Writer) error {
			command, err := guestapi.ReadLine[guestapi.ExecInput](bufio.NewReader(r.Body), 1<<20)
			if err != nil {
				return err
			}
			encoder := json.NewEncoder(frames)
			if err := encoder.Encode(guestapi.Frame{Stdout: []byte("ran " + command.Command[0])}); err != nil {
				return err
			}
			return encoder.Encode(guestapi.Frame{Exit: new(0)})
		}))
	})

	result := decode[api.ExecResult](t, w.call("POST /sandboxes/web/exec", `{"command":["ls"]}`), http.StatusOK)
	require.Equal(t, api.ExecResult{Stdout: "ran ls"}, result)
}

func TestARecordedTurnIsReadFromTheBucketByAnyWorker(t *testing.T) {
	t.Parallel()
	w := newWorker(t)
	record := w.addRemoteSandbox(func(http.ResponseWriter, *http.Request) { t.Error("the request was passed on") })
	w.AddTurn(record, "ping", "pong")
	w.AddTurn(record, "tick", "tock")
	const main = "GET /sandboxes/web/conversations/main"

	turns := decode[[]sandbox.Turn](t, w.call(main+"/turns", ""), http.StatusOK)
	require.Len(t, turns, 2)
	require.Equal(t, "tock", turns[1].Reply)
	require.Equal(t, turns[0], decode[sandbox.Turn](t, w.call(main+"/turns/1", ""), http.StatusOK))

	editable := w.call(main+"/editable?at=1", "").body
	require.Contains(t, editable, "pong")
	require.NotContains(t, editable, "tick")

	events := w.call(main+"/turns/1/events?after=1", "").body
	require.Regexp(t, `^id: 2\ndata: \{.*pong.*\}\n\nid: 3\ndata: \{.*\}\n\n$`, events)
}
