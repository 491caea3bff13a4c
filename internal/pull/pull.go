// Package pull fetches a sandbox's work into a branch of the user's repository.
package pull

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// Pulled is where a branch now is.
type Pulled struct {
	Branch  string `json:"branch"`
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
}

// action marks the entries that a pull makes in the branch's reflog.
const action = "respawn pull"

// Into moves a branch of the repository in the working folder to the tip of a bundle, which
// download writes given some commits that the repository has.
func Into(ctx context.Context, branch string, force bool, download func(w io.Writer, have []string) error) (Pulled, error) {
	ref := "refs/heads/" + branch
	if _, err := git(ctx, "rev-parse", "--git-dir"); err != nil {
		return Pulled{}, sandbox.CodeInvalid.Errorf("run pull inside the git repository that is to get the branch (%v)", err)
	}
	if _, err := git(ctx, "check-ref-format", ref); err != nil {
		return Pulled{}, sandbox.CodeInvalid.Errorf("%q is not the name of a git branch", branch)
	}
	bundle, err := os.CreateTemp("", "respawn-*.bundle")
	if err != nil {
		return Pulled{}, err
	}
	defer os.Remove(bundle.Name())
	have, _ := git(ctx, "rev-list", "--max-count=200", "--all") // with none, all is sent
	if err := errors.Join(download(bundle, strings.Fields(have)), bundle.Close()); err != nil {
		return Pulled{}, err
	}
	// The last pull's commit of uncommitted work is no ancestor of this one's, and may go.
	refspec := "refs/heads/work:" + ref
	if lastMove, _ := git(ctx, "log", "--walk-reflogs", "--max-count=1", "--format=%gs", ref, "--"); force || strings.HasPrefix(lastMove, action) {
		refspec = "+" + refspec
	}
	_, err = git(ctx, "-c", "fetch.fsckObjects=true", "-c", "core.logAllRefUpdates=true", "fetch", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--", bundle.Name(), refspec)
	switch {
	case err != nil && strings.Contains(err.Error(), "non-fast-forward"):
		return Pulled{}, sandbox.CodeConflict.Errorf("branch %s has commits that the sandbox lacks; choose another with --branch, or replace it with --force", branch)
	case err != nil && strings.Contains(err.Error(), "efusing to fetch"):
		return Pulled{}, sandbox.CodeConflict.Errorf("branch %s is checked out; switch away from it, or choose another with --branch", branch)
	case err != nil:
		return Pulled{}, err
	}
	tip, err := git(ctx, "log", "--max-count=1", "--no-show-signature", "--format=%H %s", ref, "--")
	pulled := Pulled{Branch: branch}
	pulled.Commit, pulled.Subject, _ = strings.Cut(tip, " ")
	return pulled, err
}

func git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env = append(os.Environ(), "GIT_REFLOG_ACTION="+action, "LC_ALL=C")
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New("git: " + strings.TrimSpace(string(exit.Stderr)))
	}
	return strings.TrimSpace(string(output)), err
}
