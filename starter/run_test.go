package starter_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// scriptedWorker answers each try of an operation with the next of its handlers, and then with the last again.
type scriptedWorker struct {
	info     api.Info
	handlers []http.HandlerFunc

	mu    sync.Mutex
	tries []*http.Request
}

func (s *scriptedWorker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == api.Prefix+"/info" {
		_ = json.NewEncoder(w).Encode(s.info)
		return
	}
	s.mu.Lock()
	handler := s.handlers[min(len(s.tries), len(s.handlers)-1)]
	s.tries = append(s.tries, r)
	s.mu.Unlock()
	handler(w, r)
}

func (s *scriptedWorker) tried() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tries
}

// client has so little patience that a few failed tries spend it.
func (s *scriptedWorker) client(t *testing.T) *starter.Client {
	s.info.Follows = true
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return starter.New(starter.Config{URL: server.URL, Patience: 400 * time.Millisecond})
}

// sending answers with some lines, and then ends the answer.
func sending(lines ...api.Progress) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", api.ProgressType)
		for _, line := range lines {
			_ = json.NewEncoder(w).Encode(line)
		}
		_ = http.NewResponseController(w).Flush()
	}
}

func badGateway(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }

func step(seq int64, label string) api.Progress {
	return api.Progress{Step: &api.StepNews{WorkflowID: "respawn/web/one", Seq: seq, Label: label}}
}

var (
	admitted = api.Progress{Admitted: &api.Ticket{RequestID: "one", WorkflowID: "respawn/web/one"}}
	done     = api.Progress{End: &api.End{Answer: json.RawMessage(`{"name": "web", "state": "running"}`)}}
)

func TestAnAnswerThatBreaksOffIsAskedForAgainAndNothingIsShownTwice(t *testing.T) {
	t.Parallel()
	worker := &scriptedWorker{handlers: []http.HandlerFunc{
		sending(admitted, step(5, "Stopping")),
		badGateway, badGateway, badGateway, badGateway,
		sending(admitted, step(5, "Stopping"), api.Progress{}, step(9, "Starting"), done),
	}}
	var seen []string
	outcome, err := worker.client(t).Restart(t.Context(), "web", starter.Observe(starter.Observer{
		Admitted: func(starter.Ticket) { seen = append(seen, "admitted") },
		Step: func(step starter.Step) {
			if step.Ended {
				step.Label += " ended"
			}
			seen = append(seen, step.Label)
		},
	}))
	require.NoError(t, err)
	assert.Equal(t, sandbox.Running, outcome.State)
	want := []string{"admitted", "Stopping", "Waiting for the worker", "Waiting for the worker ended", "Starting"}
	assert.Equal(t, want, seen)

	first, last := worker.tried()[0], worker.tried()[5]
	assert.NotEmpty(t, first.Header.Get("Idempotency-Key"))
	assert.Equal(t, first.Header.Get("Idempotency-Key"), last.Header.Get("Idempotency-Key"))
	assert.False(t, first.URL.Query().Has("rejoin"))
	assert.True(t, last.URL.Query().Has("rejoin"))
}

func TestAWorkerThatFallsSilentIsAskedAgain(t *testing.T) {
	t.Parallel()
	silent := func(w http.ResponseWriter, r *http.Request) {
		sending(admitted)(w, r)
		<-r.Context().Done()
	}
	worker := &scriptedWorker{handlers: []http.HandlerFunc{silent, sending(admitted, done)}}
	_, err := worker.client(t).Restart(t.Context(), "web")
	require.NoError(t, err)
	assert.Len(t, worker.tried(), 2)
}

func TestAWorkerThatTookTemporalWithItIsGivenUp(t *testing.T) {
	t.Parallel()
	worker := &scriptedWorker{
		info:     api.Info{TemporalInProcess: true},
		handlers: []http.HandlerFunc{sending(admitted), badGateway},
	}
	outcome, err := worker.client(t).Restart(t.Context(), "web", starter.RequestID("one"))
	assert.Equal(t, sandbox.CodeUnavailable, sandbox.CodeOf(err))
	require.ErrorContains(t, err, "--request-id one")
	assert.Equal(t, "respawn/web/one", outcome.WorkflowID)
}

func TestAnOperationsOwnFailureIsFinalWhateverItsCode(t *testing.T) {
	t.Parallel()
	failure := &sandbox.Error{Code: sandbox.CodeUnavailable, Message: "no host", Step: "Starting", Compensated: true}
	end := api.Progress{End: &api.End{Answer: json.RawMessage(`{}`), Error: failure}}
	worker := &scriptedWorker{handlers: []http.HandlerFunc{sending(admitted, end)}}
	_, err := worker.client(t).Restart(t.Context(), "web")
	assert.Equal(t, failure, err)
	assert.Len(t, worker.tried(), 1)
}

func TestAWorkersOwnRefusalIsFinalWhateverItsCode(t *testing.T) {
	t.Parallel()
	failure := &sandbox.Error{Code: sandbox.CodeUnavailable, Message: "the host takes no work"}
	refusing := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		_ = json.NewEncoder(w).Encode(api.Failure{Cause: failure})
	}
	worker := &scriptedWorker{handlers: []http.HandlerFunc{sending(admitted), refusing, sending(admitted, done)}}
	_, err := worker.client(t).Restart(t.Context(), "web")
	assert.Equal(t, failure, err)
}

func TestAnAnswerThatIsNoWorkersIsFinal(t *testing.T) {
	t.Parallel()
	loginPage := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Sign in</html>") }
	worker := &scriptedWorker{handlers: []http.HandlerFunc{loginPage}}
	_, err := worker.client(t).Restart(t.Context(), "web")
	require.ErrorContains(t, err, "is not a worker's")
}

func TestCancellingTheContextEndsTheWaitForAWorker(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancelling := func(w http.ResponseWriter, r *http.Request) {
		cancel()
		badGateway(w, r)
	}
	worker := &scriptedWorker{handlers: []http.HandlerFunc{sending(admitted), cancelling}}
	_, err := worker.client(t).Restart(ctx, "web")
	require.ErrorIs(t, err, context.Canceled)
}

func TestWhatCannotTravelAsItIsIsRefusedAndNotSent(t *testing.T) {
	t.Parallel()
	worker := &scriptedWorker{handlers: []http.HandlerFunc{sending(done)}}
	c, ctx, web := worker.client(t), t.Context(), sandbox.Ref{Sandbox: "web"}
	errs := map[string]error{}
	_, errs["a name that is another route"] = c.Remove(ctx, "web/conversations/main")
	_, errs["no name"] = c.Create(ctx, "", sandbox.Spec{})
	_, errs["an id that is no header"] = c.Restart(ctx, "web", starter.RequestID("a\nb"))
	_, errs["a prompt in Latin-1"] = c.Prompt(ctx, web, "caf\xe9")
	_, errs["a prompt that is too long"] = c.Steer(ctx, web, strings.Repeat("a", sandbox.MaxPromptBytes+1))
	_, errs["a thread in Latin-1"] = c.Fork(ctx, web, starter.Branch{Thread: "caf\xe9"})
	for name, err := range errs {
		assert.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err), name)
	}
	assert.Empty(t, worker.tried())
}
