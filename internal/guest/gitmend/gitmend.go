// Package gitmend clears up after git commands that were cut short, by a kill, a crash of the machine or a checkpoint.
// It belongs to the guest, and runs in a process of the sandbox's user, who controls every file that it touches.
package gitmend

import (
	"context"
	"errors"
)

// Order says where to look, and how closely.
type Order struct {
	// Project is the top of the project's working tree. Its submodules and worktrees are mended with it.
	Project string
	// Search, if set, is a folder in which to look for other repositories.
	Search string
	// EmptyFiles also mends files that have lost their content, which takes a look at each loose object.
	EmptyFiles bool
	// Family is the variable that marks the sandbox's processes, outside a container.
	Family string
}

// ErrBusy says that nothing was changed, since a process may be at work in a repository.
var ErrBusy = errors.New("git is in use")

// Mend carries out an order.
func Mend(ctx context.Context, order Order) error {
	gitDirs := findGitDirs(ctx, order)
	var locks []lock
	for _, gitDir := range gitDirs {
		locks = append(locks, findLocks(gitDir)...)
	}
	if len(locks) == 0 && !order.EmptyFiles {
		return nil
	}
	// The locks are listed first, so that whoever made one has either ended or is among these processes.
	if mayHold(sandboxProcesses(order.Family), locks) {
		return ErrBusy
	}
	var failures []error
	for _, stale := range locks {
		failures = append(failures, stale.remove())
	}
	if order.EmptyFiles {
		failures = append(failures, mendEmptyFiles(ctx, gitDirs))
	}
	return errors.Join(failures...)
}
