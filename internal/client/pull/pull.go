// Package pull fetches a sandbox's work into a branch of the user's repository.
// It is the part of the client behind respawn pull.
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

// Result says where a branch is after a pull.
type Result struct {
	Branch  string `json:"branch"`
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	// Replaced is the commit that the branch was at, if that is no longer on the branch.
	Replaced string `json:"replaced,omitempty"`
}

// Download writes a git bundle of the sandbox's work. It may leave out what the commits in have reach.
type Download func(w io.Writer, have []string) error

// reflogAction marks the entries that a pull makes in the branch's reflog.
const reflogAction = "respawn pull"

// Into moves a branch of the repository in the working folder to the tip of the bundle that download writes.
func Into(ctx context.Context, branch string, force bool, download Download) (Result, error) {
	if _, err := git(ctx, "rev-parse", "--git-dir"); err != nil {
		return Result{}, sandbox.CodeInvalid.Errorf(
			"run pull inside the git repository that is to get the branch (%v)", err)
	}
	ref := refOf(branch)
	if _, err := git(ctx, "check-ref-format", ref); err != nil {
		return Result{}, sandbox.CodeInvalid.Errorf("%q is not the name of a git branch", branch)
	}

	bundle, err := os.CreateTemp("", "respawn-*.bundle")
	if err != nil {
		return Result{}, err
	}
	defer os.Remove(bundle.Name())
	have, _ := git(ctx, "rev-list", "--max-count=200", "--all") // If this fails, the whole history is sent.
	downloadErr := download(bundle, strings.Fields(have))
	closeErr := bundle.Close()
	if err := errors.Join(downloadErr, closeErr); err != nil {
		return Result{}, err
	}

	replaced, err := moveBranch(ctx, branch, bundle.Name(), force)
	if err != nil {
		return Result{}, err
	}
	tip, err := git(ctx, "log", "--max-count=1", "--no-show-signature", "--format=%H %s", ref, "--")
	commit, subject, _ := strings.Cut(tip, " ")
	return Result{Branch: branch, Commit: commit, Subject: subject, Replaced: replaced}, err
}

func refOf(branch string) string { return "refs/heads/" + branch }

// moveBranch fetches a bundle into a branch. If that is no fast-forward, it returns the commit that was replaced.
func moveBranch(ctx context.Context, branch, bundle string, force bool) (replaced string, err error) {
	ref := refOf(branch)
	refspec := guestapi.BundleRef + ":" + ref
	err = fetch(ctx, bundle, refspec)
	if isNotFastForward(err) {
		if !force && !losesOnlyUncommittedWork(ctx, ref, bundle) {
			return "", sandbox.CodeConflict.Errorf("branch %s has commits that the sandbox lacks; "+
				"choose another with --branch, or replace it with --force", branch)
		}
		replaced, _ = git(ctx, "rev-parse", ref) // The fetch has just read this ref, so it exists.
		err = fetch(ctx, bundle, "+"+refspec)
	}
	if isCheckedOut(err) {
		return "", sandbox.CodeConflict.Errorf(
			"branch %s is checked out; switch away from it, or choose another with --branch", branch)
	}
	return replaced, err
}

func fetch(ctx context.Context, bundle, refspec string) error {
	_, err := git(ctx,
		"-c", "fetch.fsckObjects=true",
		"-c", "core.logAllRefUpdates=true",
		"fetch", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules",
		"--", bundle, refspec)
	return err
}

func isNotFastForward(fetchErr error) bool {
	return fetchErr != nil && strings.Contains(fetchErr.Error(), "non-fast-forward")
}

// isCheckedOut leaves out the first letter of "refusing", which some versions of git write as a capital.
func isCheckedOut(fetchErr error) bool {
	return fetchErr != nil && strings.Contains(fetchErr.Error(), "efusing to fetch")
}

// losesOnlyUncommittedWork reports whether the only commit of a branch that a bundle lacks is the one in which the
// last pull brought uncommitted work. If git fails, the answer is no.
func losesOnlyUncommittedWork(ctx context.Context, ref, bundle string) bool {
	lastMove, _ := git(ctx, "log", "--walk-reflogs", "--max-count=1", "--no-show-signature", "--format=%gs", ref, "--")
	heads, _ := git(ctx, "bundle", "list-heads", bundle)
	bundleTip := strings.TrimSuffix(heads, " "+guestapi.BundleRef)
	lostSubjects, _ := git(ctx, "log", "--max-count=2", "--no-show-signature", "--format=%s", ref, "^"+bundleTip, "--")
	return strings.HasPrefix(lastMove, reflogAction) && lostSubjects == guestapi.UncommittedSubject
}

// git returns the output of a git command. Its messages are in English, so that they can be recognised.
func git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env = append(os.Environ(), "GIT_REFLOG_ACTION="+reflogAction, "LC_ALL=C")
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New("git: " + strings.TrimSpace(string(exit.Stderr)))
	}
	return strings.TrimSpace(string(output)), err
}
