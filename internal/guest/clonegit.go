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

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// gitCall is a git command of a [checkout].
type gitCall struct {
	// dir is where it runs, from the project folder.
	dir      string
	args     []string
	settings []gitSetting
	// offline makes it fail if it has to fetch.
	offline bool
}

type gitSetting struct{ key, value string }

func (c *checkout) run(ctx context.Context, call gitCall) error {
	_, err := c.output(ctx, call)
	return err
}

// output runs git as the sandbox's user. It fails once git has printed nothing for as long as the repository's timeout.
func (c *checkout) output(ctx context.Context, call gitCall) (string, error) {
	subcommand := call.args[0]
	stalled := sandbox.CodeFailed.Errorf(
		"git %s of %s made no progress within setup_timeout (%s): check that the sandbox can reach it",
		subcommand, cmp.Or(c.URL, "the repository"), c.Timeout)
	ctx, watchdog := pace.Watch(ctx, time.Duration(c.Timeout), stalled)
	defer watchdog.Stop()

	cmd := c.server.newChild(ctx, c.env(call), append([]string{"git", "-C", call.dir}, call.args...)...)
	var stdout strings.Builder
	var messages tail
	cmd.Stdout = io.MultiWriter(&stdout, watchdog)
	cmd.Stderr = io.MultiWriter(&messages, watchdog)
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return stdout.String(), nil
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return "", gitError(subcommand, messages.text(c.server.secrets), err)
}

// env leaves out the install's exports, since the container may have been made on a wrong guess of the install.
func (c *checkout) env(call gitCall) map[string]string {
	// Without a terminal git-lfs shows no progress, and a long download would pass for a stalled one.
	env := c.server.envWithoutExports(map[string]string{"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_FORCE_PROGRESS": "1"})
	for _, setting := range call.settings {
		addGitSetting(env, setting.key, setting.value)
	}
	if call.offline {
		env["GIT_ALLOW_PROTOCOL"] = "none"
	}
	return env
}

// fatalLine matches a line in which git says why it gave up.
var fatalLine = regexp.MustCompile(`fatal: (.*)`)

// gitReason puts the failure of a git command on one line.
func gitReason(err error) string {
	if match := fatalLine.FindStringSubmatch(err.Error()); match != nil {
		return match[1]
	}
	return strings.Join(strings.Fields(err.Error()), " ")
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
