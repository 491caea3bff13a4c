package testenv

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Engine is a Docker engine, by its address.
type Engine string

// Docker returns the engine that DOCKER_HOST names. Tests use no other, so that none runs on a
// user's own engine by accident.
func Docker(tb testing.TB) Engine {
	tb.Helper()
	skipIfQuick(tb)
	engine := Engine(os.Getenv("DOCKER_HOST"))
	if engine == "" {
		Lack(tb, "a Docker engine, named by DOCKER_HOST")
	}
	if _, err := engine.Try("version"); err != nil {
		Lack(tb, "a Docker engine that answers at DOCKER_HOST")
	}
	return engine
}

// PrivateEngine starts an engine for one test, which may stop and start it.
func PrivateEngine(tb testing.TB, name string) Engine {
	tb.Helper()
	Docker(tb)
	if os.Getenv("RESPAWN_TEST_PRIVATE_ENGINES") == "" {
		Lack(tb, "engines of its own, which .ci/run allows")
	}
	tb.Cleanup(func() { runEngineScript(tb, "down", name) })
	output := runEngineScript(tb, "up", name)
	return Engine(strings.TrimPrefix(output, "export DOCKER_HOST="))
}

func runEngineScript(tb testing.TB, args ...string) string {
	tb.Helper()
	env := []string{"HOME=" + os.Getenv("HOME"), "PRIVATE_ENGINE_ROOT=" + os.Getenv("PRIVATE_ENGINE_ROOT")}
	output, err := Output(context.Background(), env, Root(".ci", "private-engine"), args...)
	if err != nil {
		tb.Fatal(err)
	}
	return output
}

// RestartEngine stops a private engine, which ends its containers' processes, and starts it again.
func RestartEngine(tb testing.TB, name string) {
	tb.Helper()
	runEngineScript(tb, "stop", name)
	runEngineScript(tb, "up", name)
}

// Env is the environment of a program that uses the engine.
func (e Engine) Env() []string {
	noConfig := filepath.Join(os.TempDir(), "respawn-test-no-docker-config")
	return []string{"DOCKER_HOST=" + string(e), "DOCKER_CONFIG=" + noConfig}
}

// Try runs the docker command.
func (e Engine) Try(args ...string) (string, error) {
	return Output(context.Background(), e.Env(), "docker", args...)
}

// Run is [Engine.Try] for a command that must succeed.
func (e Engine) Run(tb testing.TB, args ...string) string {
	tb.Helper()
	output, err := e.Try(args...)
	if err != nil {
		tb.Fatal(err)
	}
	return output
}

// RunWithOwnDockerConfig runs a package's tests with an empty folder in place of the user's Docker
// configuration. It is for TestMain, since Docker's library reads DOCKER_CONFIG only once.
func RunWithOwnDockerConfig(m *testing.M) {
	dir, err := os.MkdirTemp("", "respawn-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if err := os.Setenv("DOCKER_CONFIG", dir); err != nil {
		panic(err)
	}
	m.Run()
}
