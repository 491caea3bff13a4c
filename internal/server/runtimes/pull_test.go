package runtimes_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/registry"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/runtimes/docker"
	"github.com/respawn/respawn/sandbox"
)

const privateImage = "registry.invalid/team/app:1"

// mockEngine has no image until it is asked to pull one, which it answers with messages.
type mockEngine struct {
	messages string
	pulls    atomic.Int32
	login    atomic.Pointer[registry.AuthConfig]
}

func (e *mockEngine) start(t *testing.T) *docker.Runtime {
	mux := http.NewServeMux()
	mux.HandleFunc("/_ping", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.44") })
	mux.HandleFunc("GET /v1.44/images/"+privateImage+"/json", func(w http.ResponseWriter, _ *http.Request) {
		if e.pulls.Load() == 0 {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, `{"Id":"sha256:pulled"}`)
	})
	mux.HandleFunc("POST /v1.44/images/create", func(w http.ResponseWriter, r *http.Request) {
		login, _ := registry.DecodeAuthConfig(r.Header.Get(registry.AuthHeader))
		e.login.Store(login)
		e.pulls.Add(1)
		_, _ = io.WriteString(w, e.messages)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	t.Setenv("DOCKER_CERT_PATH", "")
	t.Setenv("DOCKER_API_VERSION", "")
	runtime, err := docker.New(docker.Options{Installation: "mock"})
	require.NoError(t, err)
	return runtime
}

func TestAMissingImageIsPulledOnceWithProgressAndItsRegistrysLogin(t *testing.T) {
	encoded := func(login string) string { return base64.StdEncoding.EncodeToString([]byte(login)) }
	const auths = `{"auths":{"registry.invalid":{"auth":%q},"other.invalid":{"auth":%q}}}`
	config := fmt.Appendf(nil, auths, encoded("ada:made-up"), encoded("bob:other"))
	require.NoError(t, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), config, 0o600))
	engine := &mockEngine{messages: `
		{"status":"Downloading","id":"a","progressDetail":{"current":1024,"total":4096}}
		{"status":"Downloading","id":"b","progressDetail":{"current":2048,"total":4096}}`}
	runtime := engine.start(t)

	var progress []string
	for range 2 {
		id, err := runtime.Prepare(t.Context(), privateImage, func(line string) { progress = append(progress, line) })
		require.NoError(t, err)
		require.Equal(t, "sha256:pulled", id)
	}
	require.EqualValues(t, 1, engine.pulls.Load())
	const pulling = "pulling " + privateImage
	require.Equal(t, []string{pulling + ": 1KiB of 4KiB", pulling + ": 3KiB of 8KiB"}, progress)
	require.Equal(t, "ada:made-up", engine.login.Load().Username+":"+engine.login.Load().Password)
}

func TestARefusedPullIsFinalAndOneThatBrokeOffIsNot(t *testing.T) {
	codes := map[string]sandbox.Code{"pull access denied": sandbox.CodeFailed, "connection reset by peer": ""}
	for message, code := range codes {
		engine := &mockEngine{messages: fmt.Sprintf(`{"errorDetail":{"message":%q}}`, message)}
		_, err := engine.start(t).Prepare(t.Context(), privateImage, func(string) {})
		require.ErrorContains(t, err, message)
		require.Equal(t, code, sandbox.CodeOf(err))
	}
}
