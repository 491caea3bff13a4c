package sshd

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/moby/sys/user"
)

// login is what every shell and command of a connection starts with.
type login struct {
	shell string
	dir   string
	env   []string
}

func currentLogin(dir string) login {
	account, _ := user.CurrentUser() // an image may run as a number that has no account
	shell := firstShell(os.Getenv("SHELL"), account.Shell, "bash")

	// Of two values for one name, the later counts.
	var env []string
	if account.Name != "" {
		env = []string{"USER=" + account.Name, "LOGNAME=" + account.Name}
	}
	env = slices.Concat(env, os.Environ(), []string{"SHELL=" + shell})
	return login{shell: shell, dir: dir, env: env}
}

// firstShell passes over programs that the image lacks, and those that are there to keep an account from logging in.
func firstShell(candidates ...string) string {
	for _, candidate := range candidates {
		name := filepath.Base(candidate)
		if name == "nologin" || name == "false" {
			continue
		}
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return "/bin/sh"
}

// command returns a run of the shell, in a Unix session of its own. It is no login shell, since an image's
// /etc/profile would replace the agent's PATH.
func (l login) command(env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(l.shell, args...) //nolint:noctx // As under OpenSSH, a command may outlive its connection.
	cmd.Dir = l.dir
	if _, err := os.Stat(l.dir); err != nil {
		cmd.Dir = filepath.Dir(l.dir) // The project folder was removed since the client connected.
	}
	cmd.Env = slices.Concat(l.env, env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}
