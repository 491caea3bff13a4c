package starter

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/respawn/respawn/internal/client/worktree"
)

// ApplyOptions changes what [Client.Apply] does.
type ApplyOptions struct {
	// Dir is the folder that stands for the sandbox's project. By default it is found from the working directory.
	Dir string
	// Check only tries.
	Check bool
	// Total brings all that has changed since the upload or clone, even what the folder has had before.
	Total bool
	// Markers goes on after a conflict. Text gets conflict markers. Any other file stays as it is, with the sandbox's
	// version beside it as NAME.sandbox.
	Markers bool
}

// Applied is what an apply did to a folder, or with Check would do.
type Applied struct {
	Dir   string       `json:"dir"`
	Files []FileChange `json:"files"`
	// Conflicts are the files that are left for the user to resolve, after [ApplyOptions.Markers].
	Conflicts []FileConflict `json:"conflicts,omitempty"`
	// Notices name what stays behind, and the hooks among the files.
	Notices []string `json:"notices,omitempty"`
}

// FileConflict is a file that could not be merged.
type FileConflict struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

const applyAdvice = "respawn apply --markers writes the rest, and marks the conflicts for you to resolve"

// noWorkingTree is an id that no folder has, so its base is the sandbox's start.
const noWorkingTree = "none"

// Apply merges what has changed in a sandbox, since the upload or the folder's last apply or sync, into a folder on
// this machine. After an error with sandbox.CodeConflict, nothing has changed. The sandbox need not be running.
func (c *Client) Apply(ctx context.Context, name string, o ApplyOptions) (Applied, error) {
	x, err := c.openExchange(ctx, name, o.Dir)
	if err != nil {
		return Applied{}, err
	}
	defer x.close()
	baseOf := x.tree.ID()
	if o.Total {
		baseOf = noWorkingTree
	}
	comparison, err := x.compare(ctx, http.MethodGet, workingTreePath(x.name, baseOf)+"/changes", nil)
	if err != nil {
		return Applied{}, err
	}
	plan, err := x.tree.PlanApply(ctx, comparison, x.blobs, worktree.OnConflict{Markers: o.Markers, Advice: applyAdvice})
	if err != nil {
		return Applied{}, err
	}
	applied := Applied{Dir: x.tree.Dir, Files: fileChangesOf(plan.Edits), Notices: plan.Notices}
	for _, conflict := range plan.Conflicts {
		applied.Conflicts = append(applied.Conflicts, FileConflict{Path: string(conflict.Path), Reason: conflict.Reason})
	}
	if o.Check {
		return applied, nil
	}

	if err := x.tree.KeepID(); err != nil {
		return Applied{}, err
	}
	if err := x.tree.Apply(plan, x.blobs); err != nil {
		return Applied{}, err
	}
	if err := c.mark(ctx, x.name, x.tree.ID(), "applied", url.Values{"checkpoint": {comparison.Checkpoint}}); err != nil {
		return applied, fmt.Errorf("the files are written, but the worker does not know that; apply again: %w", err)
	}
	return applied, nil
}
