package repo

import (
	"context"
	"errors"
	"slices"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// moveIndex changes only the entries that the commits change, so the rest of what the agent has staged stays staged.
func (m move) moveIndex(ctx context.Context) error {
	differences, differencesErr := m.repo.Differences(ctx, m.from, m.to)
	index, indexErr := m.repo.Index(ctx)
	if err := errors.Join(differencesErr, indexErr); err != nil {
		return err
	}
	entries := map[string]git.Object{}
	for path, difference := range differences {
		entries[path] = difference.To
	}
	if err := m.repo.SetIndexEntries(ctx, entries); err != nil {
		return err
	}

	// Setting an entry has cleared its flag.
	var skipped []string
	for _, entry := range index {
		if entry.SkipWorktree && entries[entry.Path].ID != "" && !m.repo.Has(entry.Path) {
			skipped = append(skipped, entry.Path)
		}
	}
	unsent := slices.DeleteFunc(slices.Clone(m.user.LeftOut), func(path changes.Path) bool {
		return entries[string(path)].ID == ""
	})
	return m.catchUp(ctx, unsent, skipped)
}

// catchUp deals with the files that the commits change, and that the user's sparse checkout lacks and so has not
// sent. A sandbox that is sparse too skips them, and any other takes them from the commits unless the agent has
// changed them.
func (m move) catchUp(ctx context.Context, unsent []changes.Path, skipped []string) error {
	if len(unsent)+len(skipped) == 0 {
		return nil
	}
	uncommitted, err := m.repo.Differences(ctx, m.from, m.filesBefore)
	if err != nil {
		return err
	}
	isSparse := m.repo.Setting(ctx, "--type=bool", "core.sparseCheckout") == "true"
	var wanted []string
	for _, unsentPath := range unsent {
		path := string(unsentPath)
		if _, isTouched := uncommitted[path]; isTouched {
			continue
		}
		if isSparse && !m.repo.Has(path) {
			skipped = append(skipped, path)
		} else {
			wanted = append(wanted, path)
		}
	}
	if _, err := m.repo.Feed(ctx, git.JoinItems(skipped), "update-index", "--skip-worktree", "-z", "--stdin"); err != nil {
		return err
	}
	_, err = m.repo.Feed(ctx, git.JoinItems(wanted), "checkout-index", "--force", "-z", "--stdin")
	return err
}
