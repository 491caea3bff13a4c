package guest

import (
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// childEnv returns the environment of a child. Each of these overrides those before it: the image's
// variables, defaults, the spec's variables, the secrets, the gateway's and git's configuration, and
// what the install and setup exported.
func (s *server) childEnv(defaults map[string]string) map[string]string {
	env := s.envWithoutExports(defaults)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(env, s.installExports())
	maps.Copy(env, s.setupExports)
	return env
}

func (s *server) envWithoutExports(defaults map[string]string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	env := parseEnviron(os.Environ())
	env["HOME"] = s.account.home
	env["PWD"] = s.projectDir()
	maps.Copy(env, defaults)
	maps.Copy(env, s.config.Env)
	maps.Copy(env, s.config.Secrets)
	s.addGatewayVariables(env)
	s.addGitConfig(env)
	return env
}

func parseEnviron(environ []string) map[string]string {
	env := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return env
}

// newChild returns a command that runs as the sandbox's user, in the project folder and in a session
// of its own. When ctx ends, its whole process group is killed.
func (s *server) newChild(ctx context.Context, env map[string]string, args ...string) *exec.Cmd {
	// sh looks the program up, so that the child's PATH counts and not the guest's.
	shellArgs := append([]string{"-c", `exec "$@"`, "sh"}, args...)
	cmd := exec.CommandContext(ctx, "/bin/sh", shellArgs...)
	s.recreateProjectDir()
	cmd.Dir = s.projectDir()
	if !isDir(cmd.Dir) {
		cmd.Dir = filepath.Dir(cmd.Dir)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		cmd.Env = append(cmd.Env, name+"="+env[name])
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: s.account.credential}
	cmd.Cancel = func() error { return killProcessGroup(cmd) }
	return cmd
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func killProcessGroup(cmd *exec.Cmd) error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

// exitCode is the code that a shell would report: for a process that was killed, 128 plus the signal.
func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
