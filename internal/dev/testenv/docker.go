package testenv

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// Engine is a Docker engine, by its address.
type Engine string

// Docker returns the engine that DOCKER_HOST names. Tests use no other, so that none runs on a
// user's own engine by accident.
func Docker(tb testing.TB) Engine {
	tb.Helper()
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
	tb.Cleanup(func() { privateEngine(tb, "down", name) })
	return Engine(strings.TrimPrefix(privateEngine(tb, "up", name), "export DOCKER_HOST="))
}

func privateEngine(tb testing.TB, args ...string) string {
	tb.Helper()
	output, err := Output(context.Background(), []string{"HOME=" + os.Getenv("HOME"), "PRIVATE_ENGINE_ROOT=" + os.Getenv("PRIVATE_ENGINE_ROOT")}, Root(".ci", "private-engine"), args...)
	if err != nil {
		tb.Fatal(err)
	}
	return output
}

// RestartEngine stops a private engine, which ends its containers' processes, and starts it again.
func RestartEngine(tb testing.TB, name string) {
	tb.Helper()
	privateEngine(tb, "stop", name)
	privateEngine(tb, "up", name)
}

// Env is the environment of a program that uses the engine.
func (e Engine) Env() []string {
	return []string{"DOCKER_HOST=" + string(e), "DOCKER_CONFIG=" + filepath.Join(os.TempDir(), "respawn-test-no-docker-config")}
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

//go:embed image.sh
var imageScript string

// Image is a kind of test image. None needs a registry.
type Image string

// The images. Each has all that the one before it has.
const (
	// Base has sh, bash, coreutils, git and curl, and runs as root. User runs as a user, dev.
	Base Image = "base"
	User Image = "user"
	// Node has Node.js 22 and npm too, and npm's cache of the agents at /npm-cache.
	Node Image = "node"
)

// Image returns the name of an image, which it makes if the engine does not have it.
func (e Engine) Image(tb testing.TB, kind Image) string {
	tb.Helper()
	if _, err := os.Stat(Tools("npm-cache")); kind == Node && err != nil {
		Lack(tb, "Node.js 22 and the agents, from .ci/install")
	}
	name, err := e.MakeImage(kind)
	if err != nil {
		tb.Fatal(err)
	}
	return name
}

// MakeImage is [Engine.Image] outside a test.
func (e Engine) MakeImage(kind Image) (string, error) {
	name := fmt.Sprintf("respawn-test-%s:%.4x", kind, sha256.Sum256([]byte(imageScript)))
	lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("%s-%.4x.lock", name, sha256.Sum256([]byte(e)))))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := e.Try("image", "inspect", name); err == nil {
		return name, nil
	}
	_, err := Output(context.Background(), e.Env(), "bash", "-c", imageScript, "image.sh", string(kind), name, Tools())
	return name, err
}

// RunWithOwnDockerConfig runs a package's tests with an empty folder in place of the user's Docker
// configuration. It is for TestMain, since Docker's library reads DOCKER_CONFIG only once.
func RunWithOwnDockerConfig(m *testing.M) {
	dir, err := os.MkdirTemp("", "respawn-test-")
	if err == nil {
		err = os.Setenv("DOCKER_CONFIG", dir)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}
