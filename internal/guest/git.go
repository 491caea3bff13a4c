package guest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

const gitTokenFile = "git-token"

// setGitToken puts the token where the credential helper finds it, in memory-backed storage.
func (s *server) setGitToken(token string) error {
	if token == "" {
		return nil
	}
	if err := s.secrets.add(token); err != nil {
		return err
	}
	return s.account.write(s.run, gitTokenFile, []byte(token), 0o600)
}

// gitCredential is the credential helper. git asks it only about the repository's own host.
func gitCredential(tokenFile, action string) error {
	if action != "get" {
		return nil
	}
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("username=x-access-token\npassword=%s\n", bytes.TrimSpace(token))
	return err
}

// addGitConfig configures git through variables, so that nothing is written to a file. The caller holds mu.
func (s *server) addGitConfig(env map[string]string) {
	count, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"]) // none is 0
	set := func(key, value string) {
		env[fmt.Sprint("GIT_CONFIG_KEY_", count)], env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = key, value
		count++
		env["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
	}
	set("user.name", cmp.Or(s.config.Git.Name, "respawn"))
	set("user.email", cmp.Or(s.config.Git.Email, "respawn@localhost"))
	if repo, err := url.Parse(s.config.Repo); err == nil && s.config.GitToken != "" && repo.Host != "" {
		env["RESPAWN_GUEST"], env["RESPAWN_GIT_TOKEN_FILE"] = s.self, filepath.Join(s.run, gitTokenFile)
		set("credential."+repo.Scheme+"://"+repo.Host+".helper", `!"$RESPAWN_GUEST" git-credential "$RESPAWN_GIT_TOKEN_FILE"`)
	}
}

// git fails once it has printed nothing for as long as the repository's timeout.
func (s *server) git(ctx context.Context, repo guestapi.CloneInput, args ...string) error {
	stalled := sandbox.CodeFailed.Errorf("git %s of %s made no progress within setup_timeout (%s): check that the sandbox can reach it",
		args[0], cmp.Or(repo.URL, "the repository"), repo.Timeout)
	ctx, watchdog := pace.Watch(ctx, time.Duration(repo.Timeout), stalled)
	defer watchdog.Stop()
	var output tail
	cmd := s.command(ctx, s.variables(map[string]string{"GIT_TERMINAL_PROMPT": "0"}), append([]string{"git"}, args...)...)
	cmd.Stdout = io.MultiWriter(&output, watchdog)
	cmd.Stderr, cmd.WaitDelay = cmd.Stdout, time.Second
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	said := redrawn.ReplaceAllString(output.text(s.secrets), "")
	for _, passing := range []string{"early EOF", "Connection reset", "returned error: 50", "timed out"} {
		if strings.Contains(said, passing) {
			return fmt.Errorf("git %s failed: %s", args[0], said)
		}
	}
	if strings.Contains(said, "could not read Username") {
		said += "\nA private repository needs git.token_secret in the spec (--git-token-secret)."
	}
	return sandbox.CodeFailed.Errorf("git %s failed: %s", args[0], cmp.Or(said, err.Error()))
}

// redrawn matches the states of a progress meter that a terminal would have written over.
var redrawn = regexp.MustCompile(`[^\r\n]*\r`)

func (s *server) clone(ctx context.Context, in guestapi.CloneInput, upload io.Reader) (guestapi.None, error) {
	return guestapi.None{}, s.fill(false, func() error {
		if err := s.workspaceTree(nil).Clear(); err != nil {
			return err
		}
		if err := errors.Join(s.account.mkdir(s.workspace, 0o755), s.account.mkdir(s.project(), 0o755)); err != nil {
			return err
		}
		switch {
		case in.URL != "" && in.Branch != "":
			return s.git(ctx, in, "clone", "--progress", "--branch="+in.Branch, "--", in.URL, ".")
		case in.URL != "":
			return s.git(ctx, in, "clone", "--progress", "--", in.URL, ".")
		case !in.Upload:
			return nil
		}
		if err := checkpoint.Extract(upload, s.project(), s.account.Owner); err != nil || in.Branch == "" {
			return err
		}
		return s.git(ctx, in, "switch", "--progress", "--end-of-options", in.Branch)
	})
}

// preCommitHook runs the hook that was there before, and then the repository's script.
const preCommitHook = `#!/bin/sh
# Installed by respawn.
earlier="$(dirname "$0")/pre-commit.local"
if [ -x "$earlier" ]; then "$earlier" "$@" || exit; fi
for script in .respawn/pre-commit.sh .openhands/pre-commit.sh; do
	[ -f "$script" ] || continue
	if [ -x "$script" ]; then exec "./$script" "$@"; fi
	exec "$(command -v bash || echo sh)" "$script" "$@"
done
`

func (s *server) installHook() error {
	if info, err := os.Stat(filepath.Join(s.project(), ".git")); s.findScript("pre-commit.sh") == "" || err != nil || !info.IsDir() {
		return nil // no repository, no hook
	}
	project, err := os.OpenRoot(s.project())
	if err != nil {
		return err
	}
	defer project.Close()
	const hooks, hook = ".git/hooks", ".git/hooks/pre-commit"
	if err := project.MkdirAll(hooks, 0o755); err != nil {
		return err
	}
	if err := project.Lchown(hooks, s.account.UID, s.account.GID); err != nil {
		return err
	}
	if _, err := project.Lstat(hook); err == nil {
		if existing, _ := project.ReadFile(hook); bytes.Contains(existing, []byte("Installed by respawn")) {
			return nil
		}
		if err := project.Rename(hook, hook+".local"); err != nil {
			return err
		}
	}
	return s.account.write(s.project(), hook, []byte(preCommitHook), 0o755)
}
