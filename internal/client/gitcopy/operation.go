package gitcopy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Git keeps the state of a merge, rebase, am, cherry-pick or revert that has stopped halfway under these names.
var (
	// operationFiles are files or folders in every repository.
	operationFiles = []string{
		"MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "SQUASH_MSG", "rebase-merge", "rebase-apply", "sequencer",
	}
	// operationRefs are no files in a repository that keeps its refs in a table.
	operationRefs = []string{"CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH"}
	// lingeringRefs stay after their operation has ended, and may then name work that the user has thrown away.
	lingeringRefs = []string{"ORIG_HEAD", "REBASE_HEAD", "AUTO_MERGE"}

	signingOption = regexp.MustCompile(`(?m)^\s*gpg-sign\s*=.*\n`)
	// shortPick matches a line of a list of commits to do, in which git or the user has shortened the id.
	shortPick = regexp.MustCompile(`(?m)^[a-z]+ (?:-[Cc] )?([0-9a-f]{4,39})\b`)
)

// copyOperation lets an operation in progress be continued in the sandbox.
func (c *copier) copyOperation(ctx context.Context) error {
	gitDir := os.DirFS(c.Repo.GitDir)
	if _, err := fs.Stat(gitDir, "BISECT_START"); err == nil {
		c.omitState("the bisect in progress")
	}
	for _, name := range operationFiles {
		if err := c.copyOperationFiles(ctx, gitDir, name); err != nil {
			return err
		}
	}
	if len(c.operationObjects) == 0 && !c.hasAnyRef(ctx, operationRefs) {
		return nil
	}
	for _, name := range slices.Concat(operationRefs, lingeringRefs) {
		id := c.source.Resolve(ctx, name+"^{object}")
		if id == "" {
			continue
		}
		c.operationObjects = append(c.operationObjects, id)
		if err := c.write(name, string(id)+"\n"); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) hasAnyRef(ctx context.Context, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return c.source.Resolve(ctx, name) != "" })
}

// copyOperationFiles copies a file or a folder, less the option to sign, for which the sandbox has no key.
func (c *copier) copyOperationFiles(ctx context.Context, gitDir fs.FS, top string) error {
	return fs.WalkDir(gitDir, top, func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		// An editor that has the list of a rebase open keeps a hidden file, with its user's name and paths, beside it.
		isHidden := entry.Name()[0] == '.'
		if !entry.Type().IsRegular() || isHidden || entry.Name() == "gpg_sign_opt" || path.Ext(name) == ".lock" {
			return nil
		}
		content, err := fs.ReadFile(gitDir, name)
		if err != nil {
			return err
		}
		if name == "sequencer/opts" {
			content = signingOption.ReplaceAll(content, nil)
		}
		c.operationObjects = append(c.operationObjects, idsIn(string(content))...)
		if strings.HasSuffix(name, "todo") {
			c.keepShortPicks(ctx, string(content))
		}
		return c.write(name, string(content))
	})
}

func (c *copier) keepShortPicks(ctx context.Context, todo string) {
	for _, match := range shortPick.FindAllStringSubmatch(todo, -1) {
		if id := c.source.Resolve(ctx, match[1]+"^{commit}"); id != "" {
			c.operationObjects = append(c.operationObjects, id)
		}
	}
}
