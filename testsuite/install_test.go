package testsuite_test

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
)

// toolEnv is what the Go tool needs to find its caches.
func toolEnv(t *testing.T, more ...string) []string {
	t.Helper()
	settings, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE", "GOMODCACHE", "GOFLAGS").Output()
	require.NoError(t, err)
	values := strings.Split(string(settings), "\n")
	env := []string{
		"HOME=" + t.TempDir(),
		"GOCACHE=" + values[0],
		"GOMODCACHE=" + values[1],
		"GOFLAGS=" + values[2],
		"GOTOOLCHAIN=local",
		"CGO_ENABLED=0",
	}
	return append(env, more...)
}

func mustRun(t *testing.T, env []string, name string, args ...string) string {
	t.Helper()
	output, err := testenv.Output(t.Context(), env, name, args...)
	require.NoError(t, err)
	return output
}

// noDocker names an engine that is not there.
func noDocker(t *testing.T) []string {
	t.Helper()
	return testenv.Engine("unix://" + filepath.Join(t.TempDir(), "absent.sock")).Env()
}

func TestTheDemoRunsOnDockerAndLeavesNothing(t *testing.T) {
	t.Parallel()
	engine := testenv.Docker(t)
	story := mustRun(t, engine.Env(), testenv.Built(t, "respawn"), "demo", "--image", engine.Image(t, testenv.Base))
	require.Regexp(t, `(?s)^The sandbox is a Docker container.*Rewind.*demo-try3 .* passed.*Every check passed`, story)
	require.Empty(t, engine.Run(t, "ps", "--all", "--quiet", "--filter", "name=respawn-demo-"))
}

func TestTheDemoRunsFromAnArchive(t *testing.T) {
	t.Parallel()
	testenv.Built(t, "respawn")
	dir, env := t.TempDir(), toolEnv(t)
	mustRun(t, env, "make", "-C", testenv.Root(), "dist", "DIST="+dir, "VERSION=test", "TARGETS=linux/"+runtime.GOARCH)
	name := "respawn-test-linux-" + runtime.GOARCH
	mustRun(t, nil, "tar", "-C", dir, "-xf", filepath.Join(dir, name+".tar.gz"))
	respawn := filepath.Join(dir, name, "respawn")
	require.Equal(t, "respawn test", mustRun(t, nil, respawn, "version"))
	require.Regexp(t, `(?s)^Docker cannot be used: .*Every check passed`, mustRun(t, noDocker(t), respawn, "demo"))

	require.NoError(t, os.Remove(respawn+"-guest"))
	_, err := testenv.Output(t.Context(), append(noDocker(t), "PATH=/nowhere"), respawn, "demo")
	require.ErrorContains(t, err, "go install github.com/respawn/respawn/cmd/respawn-guest@latest")
}

func TestTheDemoRunsAfterGoInstallFromAGitURL(t *testing.T) {
	t.Parallel()
	const module = "github.com/respawn/respawn"
	w := newWorld(t, "")
	origin, bin := filepath.Join(w.home, "origin"), filepath.Join(w.home, "bin")
	w.git(w.home, "init", "--quiet", "--initial-branch=main", origin)
	w.git(origin, "--work-tree", testenv.Root(), "add", "--all")
	w.git(origin, "commit", "--quiet", "--message=Release")
	// Other modules come from the cache, which this fills with every go.mod that an install reads, and this one from git.
	require.NoError(t, exec.CommandContext(t.Context(), "go", "mod", "graph").Run())
	// The install uses this build's flags, so that it finds the compiled packages in the cache.
	flags := mustRun(t, toolEnv(t), "go", "env", "GOFLAGS")
	env := toolEnv(t,
		"GOBIN="+bin,
		"GONOPROXY="+module,
		"GONOSUMDB=*",
		"GOFLAGS=-modcacherw "+flags,
		"GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+origin+".insteadOf",
		"GIT_CONFIG_VALUE_0=https://"+module,
	)
	moduleCache := mustRun(t, env, "go", "env", "GOMODCACHE")
	env = append(env, "GOPROXY=file://"+moduleCache+"/cache/download", "GOMODCACHE="+filepath.Join(w.home, "modules"))
	mustRun(t, env, "go", "-C", w.home, "install", "-ldflags=-s -w", module+"/cmd/...@main")
	require.Contains(t, mustRun(t, noDocker(t), filepath.Join(bin, "respawn"), "demo"), "Every check passed")
}

func TestTheComposeFileIsValidAndOurImageRunsAWorker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testenv.Docker(t))
	var project struct {
		Services map[string]struct {
			Image       string
			Healthcheck json.RawMessage
			DependsOn   map[string]struct{ Condition string } `json:"depends_on"`
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	env := append(w.engine.Env(), "RESPAWN_TOKEN=made-up")
	program := testenv.Program(t, "docker-compose")
	compose := mustRun(t, env, program, "--file", testenv.Root("docker-compose.yml"), "config", "--format", "json")
	require.NoError(t, json.Unmarshal([]byte(compose), &project))
	require.Len(t, project.Services, 7)
	// A job is a service that another waits for to end.
	jobs := map[string]bool{}
	for _, service := range project.Services {
		for name, dependency := range service.DependsOn {
			if dependency.Condition == "service_completed_successfully" {
				jobs[name] = true
			}
		}
	}
	for name, service := range project.Services {
		require.Regexp(t, `:\d|^$`, service.Image, name)
		require.True(t, jobs[name] || len(service.Healthcheck) > 0, "%s has no health check", name)
		for _, port := range service.Ports {
			require.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}

	name := "respawn-test-" + strings.ToLower(rand.Text()[:8])
	w.engine.Run(t, "build", "--quiet", "--tag", name, "--build-arg", "BASE="+w.image, testenv.Root())
	defer w.engine.Run(t, "rmi", name)
	socketMount := strings.TrimPrefix(string(w.engine), "unix://") + ":/var/run/docker.sock"
	w.engine.Run(t, "run", "--detach", "--name", name, "--network", "none", "--volume", socketMount, name, "dev")
	defer w.engine.Run(t, "rm", "--force", "--volumes", name)
	defer w.engine.Run(t, "stop", name)
	inside := func(args ...string) string {
		return w.engine.Run(t, append([]string{"exec", name, "respawn"}, args...)...)
	}
	testenv.Eventually(t, "the worker is healthy", func() bool {
		_, err := w.engine.Try("exec", name, "respawn", "doctor")
		return err == nil
	})
	inside(w.creating("web")...)
	defer inside("rm", "web", "--yes")
	require.Equal(t, "hello", inside("prompt", "web", "!echo hello"))
}

func TestOurImageIsNotBuiltFromAProgramForMacOS(t *testing.T) {
	t.Parallel()
	engine := testenv.Docker(t)
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "bin"), 0o755))
	machOHeader := append([]byte{0xcf, 0xfa, 0xed, 0xfe, 0x0c, 0, 0, 0x01}, make([]byte, 24)...)
	for _, name := range []string{"respawn", "respawn-guest"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "bin", name), machOHeader, 0o755))
	}
	_, err := engine.Try("build", "--force-rm", "--file", testenv.Root("Dockerfile"),
		"--build-arg", "BASE="+engine.Image(t, testenv.Base), dir)
	require.ErrorContains(t, err, "run: GOOS=linux make build")
}
