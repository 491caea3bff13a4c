package gitmend

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// mendRefs takes each ref that is empty, or leads to a lost object, back to the newest whole commit in its log.
func (r damagedRepo) mendRefs(ctx context.Context) error {
	// With an empty HEAD git does not see a repository, so that comes first.
	head := filepath.Join(r.GitDir, "HEAD")
	if isEmpty(head) {
		if err := writeRef(head, r.guessHead()); err != nil {
			return err
		}
	}
	for _, path := range append(filesUnder(filepath.Join(r.GitDir, "refs")), head) {
		if !isEmpty(path) && !r.leadsToLostObject(ctx, readRef(path)) {
			continue
		}
		if err := r.rewind(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// guessHead returns a branch that is at the commit which HEAD last had, or else that commit.
func (r damagedRepo) guessHead() string {
	logged := r.loggedCommits("HEAD")
	if len(logged) == 0 {
		return "ref: refs/heads/main"
	}
	for _, path := range filesUnder(filepath.Join(r.GitDir, "refs", "heads")) {
		if readRef(path) == logged[0] {
			return "ref: " + r.refName(path)
		}
	}
	return string(logged[0])
}

// rewind removes a ref that has no whole commit in its log, which uncovers the packed ref of that name if there is one.
func (r damagedRepo) rewind(ctx context.Context, path string) error {
	name := r.refName(path)
	for _, commit := range r.loggedCommits(name) {
		if r.isWhole(ctx, commit) {
			return writeRef(path, string(commit))
		}
	}
	if name == "HEAD" || (!isEmpty(path) && !r.lostObjects[readRef(path)]) {
		return nil // Some of what it leads to can still be read.
	}
	return os.Remove(path)
}

func (r damagedRepo) leadsToLostObject(ctx context.Context, id git.ID) bool {
	return len(r.lostObjects) > 0 && id.IsValid() && !r.isWhole(ctx, id)
}

// isWhole looks for the objects of the newest commits alone, since a crash does not reach back further.
func (r damagedRepo) isWhole(ctx context.Context, id git.ID) bool {
	_, err := r.Run(ctx, "rev-list", "--quiet", "--objects", "--missing=allow-promisor", "--max-count=20", string(id))
	return err == nil
}

// loggedCommits lists the commits that a ref has had, with the newest first.
func (r damagedRepo) loggedCommits(name string) []git.ID {
	log, _ := os.ReadFile(filepath.Join(r.GitDir, "logs", name)) // A ref need not have a log.
	var commits []git.ID
	for line := range strings.Lines(string(log)) {
		// A line starts with the old commit and the new one.
		if fields := strings.Fields(line); len(fields) > 1 && git.ID(fields[1]).IsValid() {
			commits = append(commits, git.ID(fields[1]))
		}
	}
	slices.Reverse(commits)
	return commits
}

func (r damagedRepo) refName(path string) string { return strings.TrimPrefix(path, r.GitDir+"/") }

// readRef returns an id that is not valid for a ref that is symbolic, or cannot be read.
func readRef(path string) git.ID {
	content, _ := os.ReadFile(path)
	return git.ID(strings.TrimSpace(string(content)))
}

func writeRef(path, content string) error { return os.WriteFile(path, []byte(content+"\n"), 0o644) }
