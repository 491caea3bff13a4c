// Package pull fetches a sandbox's work into a branch of the user's repository.
package pull

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// Pulled is where a branch now is.
type Pulled struct {
	Branch  string `json:"branch"`
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	// Replaced is where the branch was, if that is no ancestor of where it is.
	Replaced string `json:"replaced,omitempty"`
}

const (
	// action marks the entries that a pull makes in the branch's reflog.
	action = "respawn pull"
)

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
	pulled := Pulled{Branch: branch}
	err = fetch(ctx, bundle.Name(), guestapi.BundleRef+":"+ref)
	if err != nil && strings.Contains(err.Error(), "non-fast-forward") {
		if !force && !losesOnlyUncommittedWork(ctx, ref, bundle.Name()) {
			return Pulled{}, sandbox.CodeConflict.Errorf("branch %s has commits that the sandbox lacks; choose another with --branch, or replace it with --force", branch)
		}
		pulled.Replaced, _ = git(ctx, "rev-parse", ref) // the fetch just read it
		err = fetch(ctx, bundle.Name(), "+"+guestapi.BundleRef+":"+ref)
	}
	if err != nil && strings.Contains(err.Error(), "efusing to fetch") {
		err = sandbox.CodeConflict.Errorf("branch %s is checked out; switch away from it, or choose another with --branch", branch)
	}
	if err != nil {
		return Pulled{}, err
	}
	tip, err := git(ctx, "log", "--max-count=1", "--no-show-signature", "--format=%H %s", ref, "--")
	pulled.Commit, pulled.Subject, _ = strings.Cut(tip, " ")
	return pulled, err
}

func fetch(ctx context.Context, bundle, refspec string) error {
	_, err := git(ctx, "-c", "fetch.fsckObjects=true", "-c", "core.logAllRefUpdates=true",
		"fetch", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--", bundle, refspec)
	return err
}

// losesOnlyUncommittedWork reports whether all that a bundle lacks of a branch is the commit that
// the last pull made. A failure of git makes for a no.
func losesOnlyUncommittedWork(ctx context.Context, ref, bundle string) bool {
	lastMove, _ := git(ctx, "log", "--walk-reflogs", "--max-count=1", "--no-show-signature", "--format=%gs", ref, "--")
	head, _ := git(ctx, "bundle", "list-heads", bundle)
	lost, _ := git(ctx, "log", "--max-count=2", "--no-show-signature", "--format=%s", ref, "^"+strings.TrimSuffix(head, " "+guestapi.BundleRef), "--")
	return strings.HasPrefix(lastMove, action) && lost == guestapi.UncommittedSubject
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
