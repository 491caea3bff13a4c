package repo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// WriteWork writes a [guestapi.WorkHeader] and a git bundle of HEAD, with the work that is not committed as one more
// commit. No ref, index or file of the repository changes.
func WriteWork(ctx context.Context, w io.Writer, dir string, in guestapi.WorkInput) error {
	repo, err := open(ctx, dir)
	if errors.Is(err, git.ErrNoRepository) {
		return sandbox.CodeFailed.Errorf("the project folder is no git repository; get its changes with respawn apply")
	}
	if err != nil {
		return err
	}
	tip, mixed, err := commitWork(ctx, repo)
	if err != nil {
		return err
	}
	shared, err := commitsAmong(ctx, repo, in.Have)
	if err != nil {
		return err
	}
	revisions := string(tip) + "\n"
	for _, id := range shared {
		revisions += "^" + string(id) + "\n"
	}

	header, err := describeUnbundled(ctx, repo)
	if err != nil {
		return err
	}
	if len(mixed) > 0 {
		header.Notices = append(header.Notices, "the branch may have your own uncommitted changes too, "+
			"since the agent committed or changed the same files: "+changes.Name(mixed))
	}
	if header.LFSObjects, err = lfsObjectsIn(ctx, repo, revisions); err != nil {
		return err
	}
	if err := json.NewEncoder(w).Encode(header); err != nil {
		return err
	}
	if _, err := io.WriteString(w, bundleHeader(tip, shared)); err != nil {
		return err
	}
	return repo.Pack(ctx, w, revisions)
}

// commitWork returns HEAD, or a commit on it with the agent's uncommitted work. It also returns the files in which that
// could not be told apart from what the user had not committed.
func commitWork(ctx context.Context, repo git.Repo) (tip git.ID, mixed []changes.Path, _ error) {
	head := repo.Resolve(ctx, "HEAD")
	files, err := repo.Snapshot(ctx)
	if err != nil {
		return "", nil, err
	}
	if base := baseOf(ctx, repo); base.isKnown() {
		if files, mixed, err = withoutUsersChanges(ctx, repo, base, head, files); err != nil {
			return "", nil, err
		}
	}
	if head != "" && files == repo.Resolve(ctx, string(head)+"^{tree}") {
		return head, mixed, nil
	}
	tip, err = commit(ctx, repo, files, guestapi.UncommittedSubject, head)
	return tip, mixed, err
}

// withoutUsersChanges takes what the user had not committed out of a tree of the sandbox's files.
func withoutUsersChanges(
	ctx context.Context, repo git.Repo, base base, head, files git.ID,
) (_ git.ID, mixed []changes.Path, _ error) {
	usersChanges, usersErr := repo.Differences(ctx, base.head, base.files)
	committed, committedErr := repo.Differences(ctx, base.head, head)
	agentsChanges, agentsErr := repo.Differences(ctx, base.files, files)
	if err := errors.Join(usersErr, committedErr, agentsErr); err != nil {
		return "", nil, err
	}

	edits := map[string]git.Object{}
	for path, users := range usersChanges {
		agents, isTouched := agentsChanges[path]
		_, isCommitted := committed[path]
		switch {
		case isCommitted:
			mixed = append(mixed, changes.Path(path))
		case !isTouched:
			edits[path] = users.From
		case agents.To != users.From && agents.To.ID != "":
			merged, ok, err := repo.MergeObjects(ctx, users.From, users.To, agents.To)
			if err != nil {
				return "", nil, err
			}
			if ok {
				edits[path] = merged
			} else {
				mixed = append(mixed, changes.Path(path))
			}
		}
	}
	slices.Sort(mixed)
	tree, err := repo.EditTree(ctx, files, edits)
	return tree, mixed, err
}

// commit passes over a parent that is "".
func commit(ctx context.Context, repo git.Repo, tree git.ID, message string, parents ...git.ID) (git.ID, error) {
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", string(parent))
		}
	}
	id, err := repo.Run(ctx, append(args, string(tree))...)
	return git.ID(id), err
}

// commitsAmong returns those of some ids that are commits of the repository.
func commitsAmong(ctx context.Context, repo git.Repo, ids []git.ID) ([]git.ID, error) {
	var input strings.Builder
	for _, id := range ids {
		fmt.Fprintln(&input, id)
	}
	known, err := repo.With("GIT_NO_LAZY_FETCH=1").Feed(ctx, input.String(),
		"rev-list", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin")
	var commits []git.ID
	for id := range strings.FieldsSeq(known) {
		commits = append(commits, git.ID(id))
	}
	return commits, err
}

// bundleHeader is written here because git bundle takes only refs, and refuses a bundle with no new commit.
func bundleHeader(tip git.ID, prerequisites []git.ID) string {
	header := "# v2 git bundle\n"
	if len(tip) == 64 {
		header = "# v3 git bundle\n@object-format=sha256\n"
	}
	for _, id := range prerequisites {
		header += "-" + string(id) + " \n"
	}
	return header + string(tip) + " " + guestapi.BundleRef + "\n\n"
}
