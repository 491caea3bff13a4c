package guest

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// completeClone fetches what git clone leaves out of the working tree in dir: LFS files and submodules. Each submodule
// gets a command of its own, since git checks out none if it cannot fetch one.
func (c *checkout) completeClone(ctx context.Context, dir string) error {
	if err := c.fetchLFSFiles(ctx, dir); err != nil {
		return err
	}
	commits, err := c.submoduleCommits(ctx, dir)
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(commits)) {
		folder := filepath.Join(dir, path)
		if err := c.run(ctx, updateSubmodule(dir, path, sshAsHTTP(c.URL))); err != nil {
			c.notify("the submodule %q is empty, since it could not be fetched: %s", folder, gitReason(err))
			// One that was cloned and lacks its commit would look as if all its files had been removed.
			_ = c.run(ctx, gitCall{dir: dir, args: []string{"submodule", "deinit", "--force", "--", literal(path)}})
			continue
		}
		if !c.isCheckedOut(folder) { // .gitmodules may say that it is not to be.
			continue
		}
		if err := c.completeClone(ctx, folder); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// moveWithSubmodules runs a command that takes a working tree to another commit, and then does the same for each
// submodule whose commit that has changed. It fetches nothing, since an upload's remotes are the user's to reach.
func (c *checkout) moveWithSubmodules(ctx context.Context, dir string, move gitCall) error {
	before, err := c.submoduleCommits(ctx, dir)
	if err != nil {
		return err
	}
	if err := c.run(ctx, move); err != nil {
		return err
	}
	after, err := c.submoduleCommits(ctx, dir)
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(after)) {
		folder := filepath.Join(dir, path)
		leftEmptyByUser := before[path] != "" && !c.isCheckedOut(folder)
		if before[path] == after[path] || leftEmptyByUser {
			continue
		}
		update := updateSubmodule(dir, path, nil)
		update.offline = true
		if err := c.moveWithSubmodules(ctx, folder, update); err != nil {
			c.notify("the submodule %q is not at its commit of the branch %s, which the upload lacks or which "+
				"conflicts with its changes; in the sandbox, run: git submodule update --init --recursive", folder, c.Branch)
		}
	}
	return ctx.Err()
}

func updateSubmodule(dir, path string, settings []gitSetting) gitCall {
	args := []string{"submodule", "update", "--init", "--progress", "--", literal(path)}
	return gitCall{dir: dir, args: args, settings: settings}
}

func literal(path string) string { return ":(literal)" + path }

func (c *checkout) isCheckedOut(dir string) bool {
	return c.server.projectHas(filepath.Join(dir, ".git"))
}

// submoduleCommits returns the commit that the index of a working tree has for each submodule, by its path.
func (c *checkout) submoduleCommits(ctx context.Context, dir string) (map[string]git.ID, error) {
	commits := map[string]git.ID{}
	if !c.isCheckedOut(dir) || !c.server.projectHas(filepath.Join(dir, ".gitmodules")) {
		return commits, nil
	}
	listing, err := c.output(ctx, gitCall{dir: dir, args: []string{"ls-files", "-z", "--stage"}})
	if err != nil {
		return nil, err
	}
	for _, entry := range git.SplitItems(listing) {
		// An entry is its mode, id and stage, and then a tab and its path.
		description, path, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(description); len(fields) > 1 && git.Mode(fields[0]) == git.ModeSubmodule {
			commits[path] = git.ID(fields[1])
		}
	}
	return commits, nil
}

// sshAsHTTP has the submodules on a repository's own host fetched as that was, since a sandbox has no SSH key.
func sshAsHTTP(repoURL string) []gitSetting {
	repo, err := url.Parse(repoURL)
	if err != nil || (repo.Scheme != "https" && repo.Scheme != "http") {
		return nil
	}
	key := fmt.Sprintf("url.%s://%s/.insteadOf", repo.Scheme, repo.Host)
	return []gitSetting{
		{key: key, value: "git@" + repo.Hostname() + ":"},
		{key: key, value: "ssh://git@" + repo.Hostname() + "/"},
	}
}
