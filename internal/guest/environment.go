package guest

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/user"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
)

// account is the user that the guest's children run as: the image's, while the guest is root.
type account struct {
	checkpoint.Owner
	home string
	// credential is nil where that user is the guest's own.
	credential *syscall.Credential
}

func lookUpAccount(name string) (account, error) {
	if name == "" {
		return account{Owner: checkpoint.Owner{UID: os.Geteuid(), GID: os.Getegid()}, home: os.Getenv("HOME")}, nil
	}
	found, err := user.GetExecUserPath(name, &user.ExecUser{Home: "/"}, "/etc/passwd", "/etc/group")
	if err != nil {
		return account{}, fmt.Errorf("the image's user %q: %w", name, err)
	}
	a := account{
		Owner: checkpoint.Owner{UID: found.Uid, GID: found.Gid}, home: found.Home,
		credential: &syscall.Credential{Uid: uint32(found.Uid), Gid: uint32(found.Gid)},
	}
	for _, group := range found.Sgids {
		a.credential.Groups = append(a.credential.Groups, uint32(group))
	}
	// Docker sets HOME for root, which the guest runs as, unless the image sets it.
	if root, err := user.LookupUid(0); err == nil && os.Getenv("HOME") != root.Home {
		a.home = os.Getenv("HOME")
	}
	return a, nil
}

// mkdir makes a folder that belongs to the account. Its parent must be the guest's own.
func (a account) mkdir(dir string, mode os.FileMode) error {
	if err := os.Mkdir(dir, mode); err != nil && !os.IsExist(err) {
		return err
	}
	return os.Lchown(dir, a.UID, a.GID)
}

// write makes a file that belongs to the account, in place of whatever has that name.
func (a account) write(dir, name string, data []byte, mode os.FileMode) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	temporary := name + ".respawn-new"
	_ = root.Remove(temporary) // a leftover; if it stays, writing fails
	if err := root.WriteFile(temporary, data, mode); err != nil {
		return err
	}
	if err := root.Lchown(temporary, a.UID, a.GID); err != nil {
		return err
	}
	return root.Rename(temporary, name)
}

func (s *server) configure(ctx context.Context, config guestapi.Config) (guestapi.Status, error) {
	if err := s.secrets.add(slices.Collect(maps.Values(config.Secrets))...); err != nil {
		return guestapi.Status{}, err
	}
	if err := s.setGitToken(config.GitToken); err != nil {
		return guestapi.Status{}, err
	}
	if err := s.markIfNotWhole(); err != nil {
		return guestapi.Status{}, err
	}
	s.mu.Lock()
	s.config, s.quiesced = config, nil
	s.mu.Unlock()
	s.gate.setConfigured()
	return s.status(ctx, guestapi.None{})
}

// variables returns the environment of a child: the image's, then defaults, the spec's, the
// secrets, and what setup exported.
func (s *server) variables(defaults map[string]string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	env := parseEnviron(os.Environ())
	env["HOME"], env["PWD"] = s.account.home, s.project()
	for _, layer := range []map[string]string{defaults, s.config.Env, s.config.Secrets} {
		maps.Copy(env, layer)
	}
	s.addGitConfig(env)
	maps.Copy(env, s.exports)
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

// command returns a child that runs as the sandbox's user, in the project folder and in a session
// of its own. sh looks the program up, so that the child's PATH counts and not the guest's.
func (s *server) command(ctx context.Context, env map[string]string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", `exec "$@"`, "sh"}, args...)...)
	s.makeProject()
	cmd.Dir = s.project()
	if info, err := os.Stat(cmd.Dir); err != nil || !info.IsDir() {
		cmd.Dir = filepath.Dir(cmd.Dir)
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		cmd.Env = append(cmd.Env, name+"="+env[name])
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: s.account.credential}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// exitCode is a shell's: 128 and the signal for a process that was killed.
func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
