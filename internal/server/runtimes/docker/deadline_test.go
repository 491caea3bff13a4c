package docker

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

func TestMain(m *testing.M) { testenv.RunWithOwnDockerConfig(m) }

const (
	short = 200 * time.Millisecond
	never = time.Hour
	web   = "respawn-web"
)

func allTimeouts(limit time.Duration) timeouts { return timeouts{limit, limit, limit, limit, limit} }

func startEngine(t *testing.T, limits timeouts, handle http.HandlerFunc) *Runtime {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	t.Setenv("DOCKER_CERT_PATH", "")
	t.Setenv("DOCKER_API_VERSION", "")
	r, err := New(Options{Installation: "mock"})
	require.NoError(t, err)
	r.timeouts = limits
	return r
}

// exceptAt is an engine with one stopped container and the default image's base. It leaves the
// requests whose path ends in suffix to handle.
func exceptAt(suffix string, handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.44")
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, suffix):
			handle(w, r)
		case strings.Contains(path, "/images/") && !strings.Contains(path, DefaultBase):
			w.WriteHeader(http.StatusNotFound)
		default:
			const labels = `"Labels":{"respawn.installation":"mock"}`
			_, _ = io.WriteString(w, `{"Id":"c","State":{},"HostConfig":{},"Config":{`+labels+`}}`)
		}
	}
}

// silence calls reached, and does not answer before the test ends.
func silence(t *testing.T, reached func()) http.HandlerFunc {
	return func(http.ResponseWriter, *http.Request) {
		reached()
		<-t.Context().Done()
	}
}

type call func(context.Context, *Runtime) error

func errorOf[T any](_ T, err error) error { return err }

func preparing(image string) call {
	return func(ctx context.Context, r *Runtime) error { return errorOf(r.Prepare(ctx, image, func(string) {})) }
}

func dialling(ctx context.Context, r *Runtime) error { return errorOf(r.Dial(ctx, web)) }

func starting(ctx context.Context, r *Runtime) error {
	return r.Start(ctx, runtimes.Container{Name: web})
}

func snapshotting(ctx context.Context, r *Runtime) error {
	return r.Snapshot(ctx, web, "respawn-snapshot", "box")
}

func reads() map[string]call {
	calls := map[string]call{
		"ping":       func(ctx context.Context, r *Runtime) error { return r.Ping(ctx) },
		"find guest": func(ctx context.Context, r *Runtime) error { return errorOf(r.FindGuest(ctx)) },
		"prepare":    preparing("image"),
		"dial":       dialling,
	}
	for _, kind := range runtimes.Kinds {
		calls["inspect "+string(kind)] = func(ctx context.Context, r *Runtime) error {
			return errorOf(r.Inspect(ctx, kind, web))
		}
		calls["list "+string(kind)] = func(ctx context.Context, r *Runtime) error { return errorOf(r.List(ctx, kind)) }
	}
	return calls
}

func changes() map[string]call {
	calls := map[string]call{
		"create": func(ctx context.Context, r *Runtime) error {
			return errorOf(r.Create(ctx, runtimes.Container{Name: web, Image: "image"}))
		},
		"start":    starting,
		"pause":    func(ctx context.Context, r *Runtime) error { return r.Pause(ctx, web) },
		"thaw":     func(ctx context.Context, r *Runtime) error { return r.Thaw(ctx, web) },
		"stop":     func(ctx context.Context, r *Runtime) error { return r.Stop(ctx, web) },
		"snapshot": snapshotting,
		"release":  func(ctx context.Context, r *Runtime) error { return r.Release(ctx) },
	}
	for _, kind := range runtimes.Kinds {
		calls["remove "+string(kind)] = func(ctx context.Context, r *Runtime) error { return r.Remove(ctx, kind, web) }
	}
	return calls
}

func requireUnanswered(t *testing.T, err error) {
	t.Helper()
	require.ErrorContains(t, err, "the Docker engine did not answer")
	require.Empty(t, sandbox.CodeOf(err))
}

func TestEveryCallToASilentEngineFailsAndMayBeRetried(t *testing.T) {
	for _, calls := range []map[string]call{reads(), changes()} {
		for name, call := range calls {
			t.Run(name, func(t *testing.T) {
				r := startEngine(t, allTimeouts(short), silence(t, func() {}))
				requireUnanswered(t, call(t.Context(), r))
			})
		}
	}
}

func TestAnEngineThatGoesSilentMidwayFailsTheCall(t *testing.T) {
	for suffix, c := range map[string]struct {
		call   call
		limits timeouts
	}{
		"/attach":        {starting, timeouts{change: short}},
		"/exec/c/start":  {dialling, timeouts{read: short}},
		"/commit":        {snapshotting, timeouts{bulk: short}},
		"/images/create": {preparing("image"), timeouts{pull: short}},
		"/build":         {preparing(""), timeouts{build: short}},
	} {
		t.Run(suffix, func(t *testing.T) {
			r := startEngine(t, c.limits, exceptAt(suffix, silence(t, func() {})))
			requireUnanswered(t, c.call(t.Context(), r))
		})
	}
}

func TestAReadCanBeCancelledAndAChangeIsNotCutShort(t *testing.T) {
	for name, call := range reads() {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			r := startEngine(t, allTimeouts(never), silence(t, cancel))
			require.ErrorIs(t, call(ctx, r), context.Canceled)
		})
	}
	t.Run("change", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		r := startEngine(t, allTimeouts(never), exceptAt("/commit", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{}`)
		}))
		require.NoError(t, snapshotting(ctx, r))
	})
}

func TestAWaitForAnothersPullCanBeCancelled(t *testing.T) {
	pulling := make(chan struct{})
	r := startEngine(t, allTimeouts(never), exceptAt("/images/create", silence(t, func() { close(pulling) })))
	go func() { _ = preparing("image")(t.Context(), r) }()
	<-pulling

	ctx, cancel := context.WithTimeout(t.Context(), short)
	defer cancel()
	require.ErrorIs(t, preparing("image")(ctx, r), context.DeadlineExceeded)
}

// downloading reports a download's size, as position gives it, a number of times over twice a limit.
func downloading(limit time.Duration, position func(report int) int) http.HandlerFunc {
	const reports = 40
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := range reports {
			_, _ = fmt.Fprintf(w, `{"status":"Downloading","id":"a","progressDetail":{"current":%d}}`, position(i))
			if http.NewResponseController(w).Flush() != nil {
				return
			}
			time.Sleep(2 * limit / reports)
		}
	}
}

func TestAPullGoesOnWhileItMovesAndFailsWhenItOnlyRepeatsItself(t *testing.T) {
	const limit = time.Second
	pull := func(position func(int) int) error {
		r := startEngine(t, timeouts{pull: limit}, exceptAt("/images/create", downloading(limit, position)))
		return r.pull(t.Context(), "image", func(string) {})
	}
	require.NoError(t, pull(func(report int) int { return report }))
	requireUnanswered(t, pull(func(int) int { return 1 }))
}
