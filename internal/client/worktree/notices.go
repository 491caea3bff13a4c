package worktree

import (
	"context"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/checkpoint/changes"
)

// remark is something that the user is told of some files. It ends where their names follow.
type remark string

const (
	remarkRefused   remark = "these stay behind, since they would go into .git"
	remarkIgnored   remark = "these are left out, since git ignores them on your side"
	remarkExcluded  remark = "these are carried in neither direction, since checkpoint.exclude matches them"
	remarkConverted remark = "these are left as they are, since only line ends or a filter make them differ"
	remarkHook      remark = "read these changed hooks and settings before your next git command, which may run them"
	remarkDiscarded remark = "the sandbox has discarded changes of yours that you had not committed " +
		"(to get them back: respawn diff BOX --total | git apply -R --include=FILE)"
	remarkUndone remark = "these go back to how they were uploaded, without any work of the agent's that you had applied"
)

// remarks gathers the files that each remark is about.
type remarks map[remark][]changes.Path

func (r remarks) add(about remark, paths ...changes.Path) { r[about] = append(r[about], paths...) }

func (r remarks) notices() []string {
	var notices []string
	for about, paths := range r {
		if len(paths) > 0 {
			slices.Sort(paths)
			notices = append(notices, string(about)+": "+changes.Name(paths))
		}
	}
	slices.Sort(notices)
	return notices
}

// newRemarks starts with the tracked files that checkpoints leave out. If git cannot list them, there are none.
func (t *Tree) newRemarks(ctx context.Context) remarks {
	r := remarks{}
	exclude := t.spec.Checkpoint.Exclude
	if len(exclude) == 0 || t.repo.GitDir == "" {
		return r
	}
	index, _ := t.repo.Index(ctx)
	for _, entry := range index {
		name, isInside := strings.CutPrefix(entry.Path, t.prefix+"/")
		if (isInside || t.isRepository()) && checkpoint.ExcludesProjectPath(exclude, name) {
			r.add(remarkExcluded, changes.Path(name))
		}
	}
	return r
}
