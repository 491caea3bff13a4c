package repo

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// move is what a sync does to one repository, apart from its files: HEAD comes to have the user's commits, and the base
// the user's edits.
type move struct {
	repo git.Repo
	user guestapi.UserHead
	base base
	// from and to are HEAD before and after.
	from, to git.ID
	// staysApart says that HEAD does not get the user's commits, since the agent has taken it off their history.
	staysApart bool
	// switchTo is the branch that the sandbox follows the user to, if it does.
	switchTo string
	// filesBefore is the working tree before the sync's edits.
	filesBefore git.ID
}

// planMove only adds objects to the repository.
func planMove(ctx context.Context, repo git.Repo, user guestapi.UserHead, blobs changes.Blobs) (move, error) {
	head := repo.Resolve(ctx, "HEAD")
	m := move{repo: repo, user: user, base: baseOf(ctx, repo), from: head, to: head}
	var err error
	m.filesBefore, err = repo.Snapshot(ctx)
	if err != nil {
		return m, err
	}
	if user.Pack != "" && user.Commit != m.base.head {
		if err := m.receive(ctx, blobs.File(user.Pack)); err != nil {
			return m, err
		}
		if err := m.chooseHead(ctx); err != nil {
			return m, err
		}
	}
	if m.followsSwitch(ctx) {
		m.switchTo = user.Branch
	}
	return m, nil
}

// chooseHead sets to. The files get only what the user has changed since the base, so HEAD moves only where that is all
// that it lacks.
func (m *move) chooseHead(ctx context.Context) (err error) {
	repo, head, user := m.repo, m.from, m.user
	userWentOn := m.base.head == "" || repo.IsAncestor(ctx, m.base.head, user.Commit)
	switch {
	case head == "" || head == m.base.head:
		m.to = user.Commit
	case repo.IsAncestor(ctx, head, user.Commit) && !repo.IsAncestor(ctx, head, m.base.head):
		m.to = user.Commit
	case m.base.head != "" && !repo.IsAncestor(ctx, m.base.head, head):
		m.staysApart = !repo.IsAncestor(ctx, user.Commit, head)
	case m.userHasCopies(ctx):
		m.to = user.Commit
	case !userWentOn && user.Branch != repo.Setting(ctx, git.BaseBranchKey):
		// A merge would have git take the old branch for merged, though its changes are gone.
		return sandbox.CodeConflict.Errorf("nothing was changed: the agent's commits build on a branch that you have " +
			"left; sync from that branch, or make another sandbox for this one")
	case !repo.IsAncestor(ctx, user.Commit, head):
		m.to, err = m.commitMerge(ctx)
	}
	if err == nil && m.to != m.from && repo.IsMidOperation() {
		err = sandbox.CodeConflict.Errorf("nothing was changed: the sandbox is in the middle of a git merge or rebase; " +
			"have the agent finish it, or abort it")
	}
	return err
}

func (m move) receive(ctx context.Context, packFile string) error {
	pack, err := os.Open(packFile)
	if err != nil {
		return err
	}
	defer pack.Close()
	unpack := m.repo.Command(ctx, "index-pack", "--stdin")
	unpack.Stdin = pack
	if err := git.Wait(unpack); err != nil {
		return err
	}
	if _, err := m.repo.Run(ctx, "rev-list", "--quiet", string(m.user.Commit), "--not", "--all"); err != nil {
		return sandbox.CodeConflict.Errorf(
			"nothing was changed: your commits build on history that the sandbox lacks (%v)", err)
	}
	return nil
}

// userHasCopies reports whether the user has the change of each of the agent's commits, as after a rebase of a pull.
func (m move) userHasCopies(ctx context.Context) bool {
	args := []string{"rev-list", "--cherry-pick", "--right-only", "--no-merges", "--ignore-missing"}
	args = append(args, string(m.user.Commit+"..."+m.from), "^"+git.BaseHeadRef)
	lacking, err := m.repo.Run(ctx, args...)
	return err == nil && lacking == ""
}

// commitMerge merges the user's commits with the agent's, which are never rewritten since they may have been pulled.
//
// The files have merged already. The commits can conflict all the same, as when the user has applied the agent's change
// and gone on from it. Then the merge has the user's lines, and what else the files have stays uncommitted.
func (m move) commitMerge(ctx context.Context) (git.ID, error) {
	common := m.commonCommit(ctx)
	usersChanges, usersErr := m.repo.Differences(ctx, common, m.user.Commit)
	agentsChanges, agentsErr := m.repo.Differences(ctx, common, m.from)
	if err := errors.Join(usersErr, agentsErr); err != nil {
		return "", err
	}
	edits := map[string]git.Object{}
	for path, users := range usersChanges {
		edits[path] = users.To
		agents, isTouched := agentsChanges[path]
		if !isTouched || agents.To == users.To {
			continue
		}
		merged, ok, err := m.repo.MergeObjects(ctx, agents.To, users.From, users.To, "--theirs")
		if err != nil {
			return "", err
		}
		if ok {
			edits[path] = merged
		}
	}
	tree, err := m.repo.EditTree(ctx, m.from, edits)
	if err != nil {
		return "", err
	}
	return commit(ctx, m.repo, tree, "Merge the commits from respawn sync", m.from, m.user.Commit)
}

// commonCommit returns what both sides went on from, or "". If the user has amended or rebased the commit that the
// agent built on, it is that commit.
func (m move) commonCommit(ctx context.Context) git.ID {
	if m.repo.IsAncestor(ctx, m.base.head, m.from) && !m.repo.IsAncestor(ctx, m.base.head, m.user.Commit) {
		return m.base.head
	}
	common, _ := m.repo.Run(ctx, "merge-base", string(m.from), string(m.user.Commit)) // It fails if there is none.
	return git.ID(common)
}

func (m move) describe() string {
	subject := "HEAD"
	if m.user.Path != "" {
		subject = "HEAD of " + m.user.Path.Shown()
	}
	if m.staysApart {
		return fmt.Sprintf("%s in the sandbox is off the synced history, so it stays; that is at %s.",
			subject, git.BaseHeadRef)
	}
	if m.switchTo != "" {
		return fmt.Sprintf("%s in the sandbox is now on branch %s, at %.10s.", subject, m.switchTo, m.to)
	}
	if m.to == m.user.Commit {
		return fmt.Sprintf("%s in the sandbox is now %.10s.", subject, m.to)
	}
	return fmt.Sprintf("%s in the sandbox is now %.10s, a merge with %.10s.", subject, m.to, m.user.Commit)
}

// followsSwitch reports whether the sandbox goes to the user's branch. It does not if the agent has commits or has
// switched itself, or if that would take commits off the branch.
func (m move) followsSwitch(ctx context.Context) bool {
	own := m.repo.Branch(ctx)
	usersLast := m.repo.Setting(ctx, git.BaseBranchKey)
	if m.user.Branch == "" || m.user.Branch == own || usersLast != own || m.to == "" || m.to != m.user.Commit {
		return false
	}
	tip := m.repo.Resolve(ctx, "refs/heads/"+m.user.Branch)
	return tip == "" || m.repo.IsAncestor(ctx, tip, m.to) || tip == m.repo.Resolve(ctx, git.LeftRefs+string(tip))
}

// carryOut follows the writing of the files.
func (m move) carryOut(ctx context.Context) error {
	if m.switchTo != "" {
		if err := m.switchBranch(ctx); err != nil {
			return err
		}
	}
	if m.to != m.from || m.switchTo != "" {
		if _, err := m.repo.Run(ctx, "update-ref", "-m", "respawn sync", "HEAD", string(m.to)); err != nil {
			return err
		}
		if err := m.moveIndex(ctx); err != nil {
			return err
		}
	}
	return m.moveBase(ctx)
}

// switchBranch notes that the branch which it leaves has only commits that the user has.
func (m move) switchBranch(ctx context.Context) error {
	if m.from != "" {
		if _, err := m.repo.Run(ctx, "update-ref", git.LeftRefs+string(m.from), string(m.from)); err != nil {
			return err
		}
	}
	_, err := m.repo.Run(ctx, "symbolic-ref", "HEAD", "refs/heads/"+m.switchTo)
	return err
}
