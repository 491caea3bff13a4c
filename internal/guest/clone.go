package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

func (s *server) clone(ctx context.Context, in guestapi.CloneInput, upload io.Reader) (guestapi.Cloned, error) {
	const overwrite = false
	return guestapi.Cloned{}, s.fillWorkspace(overwrite, func() error { return s.createProject(ctx, in, upload) })
}

// createProject empties the workspace, and makes the project folder from a URL, an upload or nothing.
func (s *server) createProject(ctx context.Context, in guestapi.CloneInput, upload io.Reader) error {
	if err := s.workspaceTree(nil).Clear(); err != nil {
		return err
	}
	if err := s.account.mkdir(s.workspaceDir, 0o755); err != nil {
		return err
	}
	if err := s.account.mkdir(s.projectDir(), 0o755); err != nil {
		return err
	}
	switch {
	case in.URL != "" && in.Branch != "":
		return s.runGit(ctx, in, "clone", "--progress", "--branch="+in.Branch, "--", in.URL, ".")
	case in.URL != "":
		return s.runGit(ctx, in, "clone", "--progress", "--", in.URL, ".")
	case in.Upload:
		return s.extractUpload(ctx, in, upload)
	default:
		return nil
	}
}

func (s *server) extractUpload(ctx context.Context, in guestapi.CloneInput, upload io.Reader) error {
	if err := checkpoint.Extract(upload, s.projectDir(), s.account.Owner); err != nil {
		return err
	}
	if in.Branch == "" {
		return nil
	}
	return s.runGit(ctx, in, "switch", "--progress", "--end-of-options", in.Branch)
}

// runGit fails once git has printed nothing for as long as the repository's timeout.
func (s *server) runGit(ctx context.Context, repo guestapi.CloneInput, args ...string) error {
	subcommand := args[0]
	stalled := sandbox.CodeFailed.Errorf(
		"git %s of %s made no progress within setup_timeout (%s): check that the sandbox can reach it",
		subcommand, cmp.Or(repo.URL, "the repository"), repo.Timeout)
	ctx, watchdog := pace.Watch(ctx, time.Duration(repo.Timeout), stalled)
	defer watchdog.Stop()

	env := s.childEnv(map[string]string{"GIT_TERMINAL_PROMPT": "0"})
	cmd := s.newChild(ctx, env, append([]string{"git"}, args...)...)
	var output tail
	cmd.Stdout = io.MultiWriter(&output, watchdog)
	cmd.Stderr = cmd.Stdout
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return gitError(subcommand, output.text(s.secrets), err)
}

// overwrittenProgress matches the states of a progress meter that a terminal would have written over.
var overwrittenProgress = regexp.MustCompile(`[^\r\n]*\r`)

// transientGitFailures are parts of the messages of failures that another try may not have.
var transientGitFailures = []string{"early EOF", "Connection reset", "returned error: 50", "timed out"}

// gitError gives a transient failure no code, so that the worker tries again.
func gitError(subcommand, output string, err error) error {
	output = overwrittenProgress.ReplaceAllString(output, "")
	for _, transient := range transientGitFailures {
		if strings.Contains(output, transient) {
			return fmt.Errorf("git %s failed: %s", subcommand, output)
		}
	}
	if strings.Contains(output, "could not read Username") {
		output += "\nA private repository needs git.token_secret in the spec (--git-token-secret)."
	}
	return sandbox.CodeFailed.Errorf("git %s failed: %s", subcommand, cmp.Or(output, err.Error()))
}
