package service

import (
	"maps"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/server/project"
)

// describeWhatStays names what has changed in a sandbox, and is brought by neither apply nor pull.
func (s sides) describeWhatStays(hidden []changes.Change) []string {
	var notices []string
	if ignored := s.hiddenRoots(hidden, project.Ignored); len(ignored) > 0 {
		notices = append(notices, "these changes stay behind, since git ignores them; respawn cp copies one: "+
			changes.Name(ignored))
	}
	if worktrees := s.hiddenRoots(hidden, project.InWorktree); len(worktrees) > 0 {
		notices = append(notices, "these worktrees of the agent's stay behind: "+changes.Name(worktrees))
	}
	if hooks := s.changedHooks(); len(hooks) > 0 {
		notices = append(notices, "these hooks were changed in the sandbox, and stay behind: "+changes.Name(hooks))
	}
	return notices
}

// hiddenRoots returns the topmost files and folders that hold changes which are hidden for a reason.
func (s sides) hiddenRoots(hidden []changes.Change, reason project.Hiding) []changes.Path {
	roots := map[changes.Path]bool{}
	for _, change := range hidden {
		if root, why := s.Latest.Hidden(change.Path); why == reason && change.To.Exists() {
			roots[root] = true
		}
	}
	return slices.Sorted(maps.Keys(roots))
}

// changedHooks passes over the hook that respawn installs itself.
func (s sides) changedHooks() []changes.Path {
	before := repositoriesByPath(s.Base)
	hasOwnHook := s.Latest.Version(".respawn/pre-commit.sh").Exists() ||
		s.Latest.Version(".openhands/pre-commit.sh").Exists()
	var changed []changes.Path
	for _, repo := range s.Latest.Repositories() {
		for _, name := range slices.Sorted(maps.Keys(repo.Hooks)) {
			isOwn := hasOwnHook && repo.Path == "" && name == "pre-commit"
			if !isOwn && repo.Hooks[name] != before[repo.Path].Hooks[name] {
				changed = append(changed, changes.Path(strings.TrimPrefix(string(repo.Path)+"/.git/hooks/"+name, "/")))
			}
		}
	}
	return changed
}

func repositoriesByPath(listing *project.Listing) map[changes.Path]project.Repository {
	byPath := map[changes.Path]project.Repository{}
	for _, repo := range listing.Repositories() {
		byPath[repo.Path] = repo
	}
	return byPath
}
