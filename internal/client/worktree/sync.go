package worktree

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// Manifest lists the files that an upload of the folder would have.
func (t *Tree) Manifest(ctx context.Context) (api.Manifest, error) {
	if t.spec.Repo == "" && !t.isNamed && t.repo.GitDir == "" {
		return nil, sandbox.CodeInvalid.Errorf(
			"the sandbox was made with no repository, and %s is none; to send all that is in it, add --dir .", t.Dir)
	}
	names, err := localfiles.ProjectFiles(ctx, t.Dir, t.spec.Include)
	if err != nil {
		return nil, err
	}
	manifest := api.Manifest{}
	for _, name := range names {
		version, err := t.folder.Version(changes.Path(name))
		if err != nil {
			return nil, err
		}
		if version.Exists() {
			manifest[changes.Path(name)] = version
		}
	}
	return manifest, ctx.Err()
}

const syncAdvice = "resolve them here, where respawn apply --markers shows them, and sync again"

// SyncPlan is what a sync is to do to a sandbox.
type SyncPlan struct {
	guestapi.SyncHeader
	Notices []string
}

// syncing is a [SyncPlan] in the making.
type syncing struct {
	SyncPlan
	tree      *Tree
	manifest  api.Manifest
	remarks   remarks
	conflicts []changes.Conflict
}

// PlanSync merges the folder's changes with a sandbox's files, and packs its new commits. It adds all that the header
// names to blobs. A conflict is an error.
func (t *Tree) PlanSync(
	ctx context.Context, manifest api.Manifest, comparison api.Comparison, blobs changes.Blobs,
) (SyncPlan, error) {
	if err := t.checkRelated(ctx, comparison); err != nil {
		return SyncPlan{}, err
	}
	heads, err := t.userHeads(ctx, comparison.Repositories, blobs)
	if err != nil {
		return SyncPlan{}, err
	}
	locals, err := t.askGit(ctx, comparison.Files)
	if err != nil {
		return SyncPlan{}, err
	}

	s := &syncing{tree: t, manifest: manifest, remarks: t.newRemarks(ctx)}
	s.SyncHeader = guestapi.SyncHeader{WorkingTree: t.ID(), Base: comparison.Base, Repositories: heads}
	for _, file := range comparison.Files {
		c := newContents(locals[file.Path], blobs)
		if !file.Path.IsWritable() || c.inGitDir || c.isLeftOut() {
			continue
		}
		if err := s.merge(ctx, file, c); err != nil {
			return SyncPlan{}, err
		}
	}
	s.Notices = slices.Concat(comparison.Notices, s.remarks.notices())
	return s.SyncPlan, changes.ConflictError(s.conflicts, syncAdvice)
}

func (s *syncing) merge(ctx context.Context, file api.ComparedFile, c contents) error {
	present, err := s.tree.folder.Read(file.Path, c.blobs.Add)
	if err != nil {
		return err
	}
	own := c.asGitSees(present, file.Base)
	if isBase, err := c.same(ctx, own, file.Base); err != nil || (isBase && own.Mode == file.Base.Mode) {
		return err
	}
	if own.Exists() && !s.manifest[file.Path].Exists() {
		// Git has come to ignore it, perhaps because it now has secrets.
		s.remarks.add(remarkIgnored, file.Path)
		return nil
	}
	// A clone in the sandbox has none of this machine's settings for line ends.
	if s.tree.spec.RepoIsURL() && own.Mode.IsFile() && !c.wantsCRLF {
		if own.Sum, err = c.withLF(own.Sum); err != nil {
			return err
		}
	}
	base := file.Base
	if file.BaseIgnored && !file.Sandbox.Exists() {
		base = changes.Version{}
	}
	result, err := c.merge(ctx, intoSandbox, base, own, file.Sandbox)
	if err != nil {
		return err
	}

	if c.hasMarkers(own) && !c.hasMarkers(file.Base) {
		result.conflict = "it still has conflict markers"
	}
	if result.conflict != "" {
		s.conflicts = append(s.conflicts, changes.Conflict{Path: file.Path, Reason: result.conflict})
	}
	s.Local = append(s.Local, changes.Change{Path: file.Path, From: file.Base, To: own})
	if result.version == file.Sandbox {
		return nil
	}
	s.Edits = append(s.Edits, changes.Change{Path: file.Path, From: file.Sandbox, To: result.version})
	if own == file.Start {
		s.remarks.add(remarkUndone, file.Path)
	}
	return nil
}
