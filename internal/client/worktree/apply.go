package worktree

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
)

// ApplyPlan is what an apply is to do to the folder.
type ApplyPlan struct {
	Edits []changes.Change
	// Conflicts are the files that cannot be merged. The edits have their markers, or the sandbox's version beside them.
	Conflicts []changes.Conflict
	Notices   []string
}

// OnConflict says what an apply does about files that cannot be merged.
type OnConflict struct {
	// Markers goes on, and marks them. Otherwise they are an error, which ends with Advice.
	Markers bool
	Advice  string
}

// besideSuffix ends the name under which the sandbox's version of a file is written, where markers cannot hold it.
const besideSuffix = ".sandbox"

// applying is an [ApplyPlan] in the making.
type applying struct {
	ApplyPlan
	folder  changes.Folder
	remarks remarks
	// blocked has the conflicts that not even markers get past.
	blocked []changes.Conflict
}

// PlanApply merges a sandbox's changes with the folder's files, and changes nothing. All that runs a program happens
// here, while the folder has nothing new of the sandbox's.
func (t *Tree) PlanApply(
	ctx context.Context, comparison api.Comparison, blobs changes.Blobs, onConflict OnConflict,
) (ApplyPlan, error) {
	if err := t.checkRelated(ctx, comparison); err != nil {
		return ApplyPlan{}, err
	}
	locals, err := t.askGit(ctx, comparison.Files)
	if err != nil {
		return ApplyPlan{}, err
	}
	a := &applying{folder: t.folder, remarks: t.newRemarks(ctx)}
	for _, file := range comparison.Files {
		if err := a.add(ctx, file, newContents(locals[file.Path], blobs)); err != nil {
			return ApplyPlan{}, err
		}
	}

	inTheWay, err := t.folder.Check(a.Edits)
	switch {
	case err != nil:
		return ApplyPlan{}, err
	case len(a.blocked)+len(inTheWay) > 0:
		return ApplyPlan{}, changes.ConflictError(slices.Concat(a.Conflicts, a.blocked, inTheWay), "")
	case len(a.Conflicts) > 0 && !onConflict.Markers:
		return ApplyPlan{}, changes.ConflictError(a.Conflicts, onConflict.Advice)
	}
	a.remarks.add(remarkHook, t.hooksAmong(ctx, changes.PathsOf(a.Edits))...)
	a.Notices = slices.Concat(comparison.Notices, a.remarks.notices())
	if len(a.Conflicts) > 0 {
		a.Notices = append(a.Notices,
			"these changes now count as applied; if you back out of them, --total brings them again")
	}
	return a.ApplyPlan, nil
}

// add passes over only such files as a sync does, which would otherwise take them for deleted once the base has them.
func (a *applying) add(ctx context.Context, file api.ComparedFile, c contents) error {
	switch {
	case !file.Path.IsWritable() || c.inGitDir:
		a.remarks.add(remarkRefused, file.Path)
	case c.ignoredFromOutside:
		a.remarks.add(remarkIgnored, file.Path)
	case c.inAbsentSubmodule && file.Sandbox.Exists():
		const reason = "its submodule is not checked out here; see git submodule update --init"
		a.blocked = append(a.blocked, changes.Conflict{Path: file.Path, Reason: reason})
	default:
		return a.merge(ctx, file, c)
	}
	return nil
}

func (a *applying) merge(ctx context.Context, file api.ComparedFile, c contents) error {
	present, err := a.folder.Read(file.Path, c.blobs.Add)
	if err != nil {
		return err
	}
	own := c.asGitSees(present, file.Base)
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
		a.Conflicts = append(a.Conflicts, changes.Conflict{Path: file.Path, Reason: result.conflict})
	}
	switch {
	case result.version != own:
		a.Edits = append(a.Edits, changes.Change{Path: file.Path, From: present, To: result.version})
		if own.Exists() && own == file.Start && own.Sum != result.version.Sum && c.isCommitted(result.version) {
			a.remarks.add(remarkDiscarded, file.Path)
		}
	case result.conflict != "" && file.Sandbox.Exists():
		a.Edits = append(a.Edits, changes.Change{Path: file.Path + besideSuffix, To: file.Sandbox})
	case result.conflict == "" && own == base && own != file.Sandbox:
		a.remarks.add(remarkConverted, file.Path)
	}
	return nil
}

// Apply writes a plan's edits, all or none.
func (t *Tree) Apply(plan ApplyPlan, blobs changes.Blobs) error {
	return t.folder.Write(plan.Edits, blobs)
}
