package runtimes_test

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/runtimes/docker"
	"github.com/respawn/respawn/sandbox"
)

// routes are a mock engine's answers, by the patterns of [http.ServeMux] without the API's version.
type routes map[string]http.HandlerFunc

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func ok(body string) http.HandlerFunc { return answer(http.StatusOK, body) }

func failure(message string) http.HandlerFunc {
	return answer(http.StatusInternalServerError, fmt.Sprintf(`{"message":%q}`, message))
}

var notFound = answer(http.StatusNotFound, `{"message":"not found"}`)

// startEngine starts an engine that can create and start a container, except where changes say otherwise.
func startEngine(t *testing.T, options docker.Options, changes routes) *docker.Runtime {
	const labels = `"Labels":{"respawn.installation":"mock"}`
	all := routes{
		"/":                         ok(`{}`),
		"/version":                  ok(`{"Arch":"` + runtime.GOARCH + `"}`),
		"/volumes/create":           ok(`{` + labels + `}`),
		"GET /containers/{id}/json": ok(`{"Id":"c","State":{},"HostConfig":{},"Config":{` + labels + `}}`),
		"POST /containers/create":   ok(`{"Id":"c"}`),
		"POST /containers/c/attach": answer(http.StatusSwitchingProtocols, ""),
	}
	maps.Copy(all, changes)
	mux := http.NewServeMux()
	for pattern, handler := range all {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewServer(http.StripPrefix("/v1.44", mux))
	t.Cleanup(server.Close)
	t.Setenv("DOCKER_HOST", "tcp://"+server.Listener.Addr().String())
	t.Setenv("DOCKER_CERT_PATH", "")
	t.Setenv("DOCKER_API_VERSION", "1.44")
	options.Installation = "mock"
	options.Guest = testenv.Built(t, "respawn-guest")
	engine, err := docker.New(options)
	require.NoError(t, err)
	return engine
}

func create(t *testing.T, engine *docker.Runtime, network string) error {
	_, err := engine.Create(t.Context(), runtimes.Container{
		Name: "respawn-web", Image: "image", Network: network, Workspace: "respawn-workspace", State: "respawn-state",
	})
	return err
}

func prepare(t *testing.T, engine *docker.Runtime, image string) error {
	_, err := engine.Prepare(t.Context(), image, func(string) {})
	return err
}

// withOnlyTheBase adds the routes of an engine that has the default image's base, and no other image.
func withOnlyTheBase(changes routes) routes {
	changes["GET /images/{name}/json"] = notFound
	changes["GET /images/"+docker.DefaultBase+"/json"] = ok(`{}`)
	return changes
}

func writeDockerFile(t *testing.T, name string, content []byte) {
	path := filepath.Join(os.Getenv("DOCKER_CONFIG"), name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, content, 0o600))
	t.Cleanup(func() { assert.NoError(t, os.Remove(path)) })
}

func TestAFullDiskIsFinalAndIsNamed(t *testing.T) {
	const full = "write /var/lib/docker/x: no space left on device"
	inStream := ok(`{"errorDetail":{"message":"` + full + `"}}`)
	engine := startEngine(t, docker.Options{}, withOnlyTheBase(routes{
		"GET /images/image/json":   ok(`{}`),
		"/volumes/create":          failure(full),
		"POST /containers/c/start": failure(full),
		"POST /commit":             failure(full),
		"POST /images/create":      inStream,
		"POST /build":              inStream,
	}))
	for name, err := range map[string]error{
		"create":   create(t, engine, sandbox.NetworkNone),
		"start":    engine.Start(t.Context(), runtimes.Container{Name: "respawn-web"}),
		"snapshot": engine.Snapshot(t.Context(), "respawn-web", "respawn-snapshot", "box"),
		"pull":     prepare(t, engine, "other"),
		"build":    prepare(t, engine, ""),
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, sandbox.CodeFailed, sandbox.CodeOf(err))
			require.ErrorContains(t, err, full)
			require.Equal(t, 1, strings.Count(err.Error(), "the Docker host's disk is full"), err)
			require.NotContains(t, err.Error(), "docker login")
		})
	}
}

func TestAPullIsRetriedOnlyIfTheRegistryMayRecover(t *testing.T) {
	for message, code := range map[string]sandbox.Code{
		"toomanyrequests: You have reached your pull rate limit":                       "",
		"received unexpected HTTP status: 503 Service Unavailable":                     "",
		"received unexpected HTTP status: 520 ":                                        "",
		"error parsing HTTP 429 response body: invalid character":                      "",
		"unexpected status from HEAD request to https://r.invalid/v2: 502 Bad Gateway": "",
		"unauthorized: authentication required":                                        sandbox.CodeFailed,
		"manifest for r.invalid:500/status:503 not found":                              sandbox.CodeFailed,
		"dial tcp: lookup r.invalid: no such host":                                     sandbox.CodeFailed,
	} {
		t.Run(message, func(t *testing.T) {
			engine := startEngine(t, docker.Options{}, withOnlyTheBase(routes{"POST /images/create": failure(message)}))
			err := prepare(t, engine, "other")
			require.ErrorContains(t, err, strings.TrimSpace(message))
			require.Equal(t, code, sandbox.CodeOf(err))
		})
	}
}

func TestALimitThatTheEngineDropsIsLogged(t *testing.T) {
	warnings := routes{
		"POST /containers/create":   ok(`{"Id":"c","Warnings":["PIDs limit discarded."]}`),
		"POST /containers/c/update": ok(`{"Warnings":["CPU period/quota discarded."]}`),
	}
	var log bytes.Buffer
	for _, logger := range []*slog.Logger{nil, slog.New(slog.NewTextHandler(&log, nil))} {
		engine := startEngine(t, docker.Options{Logger: logger}, warnings)
		require.NoError(t, create(t, engine, sandbox.NetworkNone))
		limited := runtimes.Container{Name: "respawn-web", Limits: runtimes.Limits{CPUs: 1}}
		require.NoError(t, engine.Start(t.Context(), limited))
	}
	require.Regexp(t, `WARN.*respawn-web.*PIDs limit discarded`, log.String())
	require.Regexp(t, `WARN.*respawn-web.*CPU period/quota discarded`, log.String())
}

func TestAnEngineThatCannotKeepSandboxesApartIsRefusedTheDefaultNetwork(t *testing.T) {
	for remedy, changes := range map[string]routes{
		"modprobe br_netfilter": {
			"GET /networks/respawn-mock": notFound,
			"POST /networks/create":      failure("cannot restrict inter-container communication: no such file"),
		},
		"Podman": {"GET /networks/respawn-mock": ok(`{"Options":{"isolate":"true"}}`)},
	} {
		t.Run(remedy, func(t *testing.T) {
			engine := startEngine(t, docker.Options{}, changes)
			err := create(t, engine, sandbox.NetworkDefault)
			require.ErrorContains(t, err, remedy)
			require.Equal(t, sandbox.CodeFailed, sandbox.CodeOf(err))
			require.NoError(t, create(t, engine, sandbox.NetworkNone))
		})
	}
}

func TestTheDefaultImageIsBuiltThroughDockersProxies(t *testing.T) {
	writeDockerFile(t, "config.json", []byte(`{"proxies":{"default":{"httpsProxy":"http://proxy.invalid:3128"}}}`))
	var sent atomic.Value
	engine := startEngine(t, docker.Options{}, withOnlyTheBase(routes{
		"POST /build": func(w http.ResponseWriter, r *http.Request) {
			sent.Store(r.URL.Query().Get("buildargs"))
			failure("enough")(w, r)
		},
	}))
	require.ErrorContains(t, prepare(t, engine, ""), "enough")
	var arguments map[string]string
	require.NoError(t, json.Unmarshal(fmt.Append(nil, sent.Load()), &arguments))
	require.Equal(t, map[string]string{
		"BASE":        docker.DefaultBase,
		"HTTPS_PROXY": "http://proxy.invalid:3128",
		"https_proxy": "http://proxy.invalid:3128",
	}, arguments)
}

func TestAContextIsReachedWithItsTLSFiles(t *testing.T) {
	server := httptest.NewUnstartedServer(ok(""))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	id := fmt.Sprintf("%x", sha256.Sum256([]byte("remote")))
	writeDockerFile(t, "contexts/tls/"+id+"/docker/cert.pem", certificate)
	encodedKey := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	writeDockerFile(t, "contexts/tls/"+id+"/docker/key.pem", encodedKey)
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CERT_PATH", "")
	t.Setenv("DOCKER_CONTEXT", "remote")
	ping := func(t *testing.T, skipVerify bool) error {
		const meta = `{"Endpoints":{"docker":{"Host":"tcp://%s","SkipTLSVerify":%t}}}`
		writeDockerFile(t, "contexts/meta/"+id+"/meta.json", fmt.Appendf(nil, meta, server.Listener.Addr(), skipVerify))
		engine, err := docker.New(docker.Options{})
		require.NoError(t, err)
		return engine.Ping(t.Context())
	}

	t.Run("with its authority", func(t *testing.T) {
		writeDockerFile(t, "contexts/tls/"+id+"/docker/ca.pem", certificate)
		require.NoError(t, ping(t, false))
	})
	t.Run("an unknown authority is refused", func(t *testing.T) {
		require.ErrorContains(t, ping(t, false), "certificate")
	})
	t.Run("unless the context skips the check", func(t *testing.T) { require.NoError(t, ping(t, true)) })
}

func TestARealEngineIsGivenTheDefaultNetwork(t *testing.T) {
	i := onDocker(t)
	// The first container makes the network, and the second finds it.
	for range 2 {
		c := i.describe()
		c.Network = sandbox.NetworkDefault
		_, err := i.Create(t.Context(), c)
		require.NoError(t, err)
		require.NoError(t, i.Start(t.Context(), c))
	}
}
