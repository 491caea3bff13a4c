package repo

import (
	"cmp"
	"context"
	"errors"

	"github.com/respawn/respawn/internal/git"
)

// moveBase gives the base what the sync has changed, and nothing of the agent's that the user has not committed.
func (m move) moveBase(ctx context.Context) error {
	if !m.base.isKnown() {
		return nil
	}
	filesAfter, err := m.repo.Snapshot(ctx)
	if err != nil {
		return err
	}
	head := cmp.Or(m.user.Commit, m.base.head)
	synced, syncedErr := m.repo.Differences(ctx, m.filesBefore, filesAfter)
	agentsChanges, agentsErr := m.repo.Differences(ctx, m.base.files, m.filesBefore)
	committed, committedErr := m.repo.Differences(ctx, m.base.head, head)
	if err := errors.Join(syncedErr, agentsErr, committedErr); err != nil {
		return err
	}

	edits := map[string]git.Object{}
	for path, change := range synced {
		agents, isTouched := agentsChanges[path]
		if !isTouched {
			edits[path] = change.To
			continue
		}
		merged, ok, err := m.repo.MergeObjects(ctx, agents.From, change.From, change.To)
		if err != nil {
			return err
		}
		if ok {
			edits[path] = merged
		}
	}
	for path, change := range committed {
		if _, isTouched := agentsChanges[path]; isTouched {
			edits[path] = change.To
		}
	}
	files, err := m.repo.EditTree(ctx, m.base.files, edits)
	if err != nil {
		return err
	}
	return base{head: head, files: files}.save(ctx, m.repo, m.user.Branch)
}
