package worktree

import (
	"context"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/internal/guestapi"
)

// Manifest lists the files that an upload of the folder would have.
func (t *Tree) Manifest(ctx context.Context) (api.Manifest, error) {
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

const syncAdvice = "resolve them here, after respawn apply --markers, and sync again"

// PlanSync merges the folder's changes with a sandbox's files, and packs its new commits. It adds all that the header
// names to blobs. A conflict is an error.
func (t *Tree) PlanSync(
	ctx context.Context, comparison api.Comparison, blobs changes.Blobs,
) (guestapi.SyncHeader, error) {
	header := guestapi.SyncHeader{WorkingTree: t.ID(), Base: comparison.Base}
	if err := t.checkRelated(ctx, comparison); err != nil {
		return header, err
	}
	var err error
	if header.Repositories, err = t.userHeads(ctx, comparison.Repositories, blobs); err != nil {
		return header, err
	}
	locals, err := t.askGit(ctx, comparison.Files)
	if err != nil {
		return header, err
	}

	var conflicts []changes.Conflict
	for _, file := range comparison.Files {
		c := newContents(locals[file.Path], blobs)
		if !file.Path.IsWritable() || c.inGitDir || c.isLeftOut() {
			continue
		}
		conflict, err := t.planSyncOfFile(ctx, &header, file, c)
		if err != nil {
			return header, err
		}
		if conflict != "" {
			conflicts = append(conflicts, changes.Conflict{Path: file.Path, Reason: conflict})
		}
	}
	return header, changes.ConflictError(conflicts, syncAdvice)
}

func (t *Tree) planSyncOfFile(
	ctx context.Context, header *guestapi.SyncHeader, file api.ComparedFile, c contents,
) (conflict string, _ error) {
	// The manifest may lack a file that is here, and that git has come to ignore.
	own, err := t.folder.Read(file.Path, c.blobs.Add)
	if err != nil {
		return "", err
	}
	if isBase, err := c.same(ctx, own, file.Base); err != nil || (isBase && own.Mode == file.Base.Mode) {
		return "", err
	}
	// A clone in the sandbox has none of this machine's settings for line ends.
	if t.spec.RepoIsURL() && own.Mode.IsFile() && !c.wantsCRLF {
		if own.Sum, err = c.withLF(own.Sum); err != nil {
			return "", err
		}
	}
	base := file.Base
	if file.BaseIgnored && !file.Sandbox.Exists() {
		base = changes.Version{}
	}

	result, err := c.merge(ctx, intoSandbox, base, own, file.Sandbox)
	header.Local = append(header.Local, changes.Change{Path: file.Path, From: file.Base, To: own})
	if result.version != file.Sandbox {
		header.Edits = append(header.Edits, changes.Change{Path: file.Path, From: file.Sandbox, To: result.version})
	}
	return result.conflict, err
}
