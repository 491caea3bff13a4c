package pull

import (
	"context"
	"strings"

	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// reflogAction marks the entries that a pull makes in the branch's reflog.
const reflogAction = "respawn pull"

func refOf(branch string) string { return "refs/heads/" + branch }

// moveBranch fetches a bundle into a branch. If that is no fast-forward, it returns the commit that was replaced.
func moveBranch(ctx context.Context, repo git.Repo, branch, bundle string, force bool) (replaced string, err error) {
	ref := refOf(branch)
	refspec := guestapi.BundleRef + ":" + ref
	err = fetch(ctx, repo, bundle, refspec)
	if isNotFastForward(err) {
		if !force && !losesOnlyUncommittedWork(ctx, repo, ref, bundle) {
			return "", sandbox.CodeConflict.Errorf("branch %s has commits that the sandbox lacks; "+
				"choose another with --branch, or replace it with --force", branch)
		}
		replaced, _ = repo.Run(ctx, "rev-parse", ref) // The fetch has just read this ref, so it exists.
		err = fetch(ctx, repo, bundle, "+"+refspec)
	}
	if isCheckedOut(err) {
		return "", sandbox.CodeConflict.Errorf(
			"branch %s is checked out; switch away from it, or choose another with --branch", branch)
	}
	return replaced, err
}

func fetch(ctx context.Context, repo git.Repo, bundle, refspec string) error {
	_, err := repo.Run(ctx,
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
func losesOnlyUncommittedWork(ctx context.Context, repo git.Repo, ref, bundle string) bool {
	lastMove, _ := repo.Run(ctx,
		"log", "--walk-reflogs", "--max-count=1", "--no-show-signature", "--format=%gs", ref, "--")
	heads, _ := repo.Run(ctx, "bundle", "list-heads", bundle)
	bundleTip := strings.TrimSuffix(heads, " "+guestapi.BundleRef)
	lostSubjects, _ := repo.Run(ctx,
		"log", "--max-count=2", "--no-show-signature", "--format=%s", ref, "^"+bundleTip, "--")
	return strings.HasPrefix(lastMove, reflogAction) && lostSubjects == guestapi.UncommittedSubject
}
