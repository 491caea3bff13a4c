package worktree

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// ApplyPlan is what an apply is to do to the folder.
type ApplyPlan struct {
	Edits []changes.Change
	// Conflicts are the files that cannot be merged. Those that are text are among the edits too, with markers.
	Conflicts []changes.Conflict
	Notices   []string
	// converted are the files that the sandbox has changed only by line ends or a filter.
	converted []changes.Path
}

const applyAdvice = "respawn apply --markers writes the rest, and marks the conflicts for you to resolve"

// PlanApply merges a sandbox's changes with the folder's files, and changes nothing. Unless markers is set, a
// conflict is an error. All that runs a program happens here, while the folder has nothing new of the sandbox's.
func (t *Tree) PlanApply(
	ctx context.Context, comparison api.Comparison, blobs changes.Blobs, markers bool,
) (ApplyPlan, error) {
	if err := t.checkRelated(ctx, comparison); err != nil {
		return ApplyPlan{}, err
	}
	locals, err := t.askGit(ctx, comparison.Files)
	if err != nil {
		return ApplyPlan{}, err
	}
	var plan ApplyPlan
	var refused, ignored []changes.Path
	var blocked []changes.Conflict
	for _, file := range comparison.Files {
		c := newContents(locals[file.Path], blobs)
		if !file.Path.IsWritable() || c.inGitDir {
			refused = append(refused, file.Path)
			continue
		}
		if c.ignoredFromOutside {
			ignored = append(ignored, file.Path)
			continue
		}
		if c.inAbsentSubmodule && file.Sandbox.Exists() {
			const reason = "its submodule is not checked out here; see git submodule update --init"
			blocked = append(blocked, changes.Conflict{Path: file.Path, Reason: reason})
			continue
		}
		if err := t.planFile(ctx, &plan, file, c); err != nil {
			return ApplyPlan{}, err
		}
	}

	inTheWay, err := t.folder.Check(plan.Edits)
	if err != nil {
		return ApplyPlan{}, err
	}
	// Markers cannot stand for these, and a base that moved past them would have the next sync take them for deleted.
	blocked = append(blocked, inTheWay...)
	switch {
	case len(blocked) > 0:
		return ApplyPlan{}, changes.ConflictError(slices.Concat(plan.Conflicts, blocked), "")
	case len(plan.Conflicts) > 0 && !markers:
		return ApplyPlan{}, changes.ConflictError(plan.Conflicts, applyAdvice)
	}

	plan.Notices = slices.Clone(comparison.Notices)
	if len(refused) > 0 {
		plan.Notices = append(plan.Notices, "these stay behind, since they would go into .git: "+changes.Name(refused))
	}
	if len(ignored) > 0 {
		plan.Notices = append(plan.Notices, "these stay behind, since your repository ignores them: "+changes.Name(ignored))
	}
	if len(plan.converted) > 0 {
		plan.Notices = append(plan.Notices,
			"these are left as they are, since only line ends or a filter make them differ: "+changes.Name(plan.converted))
	}
	if hooks := t.hooksAmong(ctx, changes.PathsOf(plan.Edits)); len(hooks) > 0 {
		plan.Notices = append(plan.Notices,
			"read these changed hooks before your next git command, which may run them: "+changes.Name(hooks))
	}
	return plan, nil
}

func newContents(l local, blobs changes.Blobs) contents {
	return contents{local: l, blobs: blobs, filtered: map[changes.Sum][]git.ID{}}
}

func (t *Tree) planFile(ctx context.Context, plan *ApplyPlan, file api.ComparedFile, c contents) error {
	present, err := t.folder.Read(file.Path, c.blobs.Add)
	if err != nil {
		return err
	}
	own := present
	if c.sparse.ID != "" {
		if own, err = c.fetchSparse(ctx); err != nil {
			return err
		}
	}
	base := file.Base
	if file.BaseIgnored && !own.Exists() {
		base = changes.Version{}
	}

	result, err := c.merge(ctx, outOfSandbox, base, file.Sandbox, own)
	if err != nil {
		return err
	}
	if c.sparse.ID != "" && !result.version.Exists() {
		result = merged{version: own, conflict: "deleted in the sandbox, and outside your sparse checkout"}
	}
	if result.conflict != "" {
		plan.Conflicts = append(plan.Conflicts, changes.Conflict{Path: file.Path, Reason: result.conflict})
	}
	if result.version != own {
		plan.Edits = append(plan.Edits, changes.Change{Path: file.Path, From: present, To: result.version})
	} else if own == base && own != file.Sandbox && result.conflict == "" {
		plan.converted = append(plan.converted, file.Path)
	}
	return nil
}

// Apply writes a plan's edits, all or none.
func (t *Tree) Apply(plan ApplyPlan, blobs changes.Blobs) error {
	return t.folder.Write(plan.Edits, blobs)
}
