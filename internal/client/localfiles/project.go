package localfiles

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/respawn/respawn/internal/git"
)

// ProjectFiles lists the files and links that an upload of a folder has, less each .git. The paths are relative, have
// forward slashes, and are sorted.
func ProjectFiles(ctx context.Context, dir string, include []string) ([]string, error) {
	if err := requireFolder("repo", dir); err != nil {
		return nil, err
	}
	tempDir, err := newTempDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDir)
	p, err := scanProject(ctx, dir, include, tempDir)
	if err != nil {
		return nil, unreadable("repo", err)
	}
	slices.Sort(p.files)
	return p.files, nil
}

// project is what an upload takes from a folder, and what it leaves. Each path starts at the top of the upload.
type project struct {
	source   source
	includes includes
	tempDir  string

	// taken has the files, links and folders that are uploaded, and files has those that are no folders.
	taken        map[string]bool
	files        []string
	repositories []repository
	// included has the ignored files that are uploaded.
	included []string

	// These are left out. A folder in ignored stands for all that is under it, and ends in a slash.
	ignored, worktrees, strayGits []string
}

// repository is one whose history is uploaded, as folder/.git.
type repository struct {
	git.Repo
	folder string
}

// place is what holds for a path because of the folders above it.
type place struct {
	rules             rules
	ignored, included bool
}

func scanProject(ctx context.Context, dir string, include []string, tempDir string) (*project, error) {
	from, err := openSource(ctx, dir, tempDir)
	if err != nil {
		return nil, err
	}
	p := &project{source: from, includes: newIncludes(include), tempDir: tempDir, taken: map[string]bool{".": true}}
	if from.kind == workingTree || from.kind == bareRepository {
		p.repositories = []repository{{Repo: from.repo, folder: "."}}
	}
	top, err := from.readRules(ctx, tempDir)
	if err != nil {
		return nil, err
	}
	return p, p.scanEntries(ctx, ".", place{rules: top})
}

func (p *project) onDisk(name string) string { return filepath.Join(p.source.dir, name) }

func (p *project) scanEntries(ctx context.Context, folder string, at place) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := os.ReadDir(p.onDisk(folder))
	onlySearched := at.ignored && !at.included
	if errors.Is(err, fs.ErrNotExist) || (onlySearched && errors.Is(err, fs.ErrPermission)) {
		return nil // It was removed just now, or is such as a database's folder that a container's user owns.
	}
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := p.scanEntry(ctx, path.Join(folder, entry.Name()), entry, at); err != nil {
			return err
		}
	}
	return nil
}

func (p *project) scanEntry(ctx context.Context, name string, entry fs.DirEntry, at place) error {
	if entry.Name() == ".git" {
		if !at.ignored && !p.hasRepositoryAt(path.Dir(name)) {
			p.strayGits = append(p.strayGits, name)
		}
		return nil
	}
	at.ignored = at.ignored || at.rules.ignored[name]
	at.included = p.includes.match(name) || at.included
	switch {
	case entry.IsDir() && p.isGitDir(name):
		return nil
	case entry.IsDir() && at.ignored && !at.included:
		return p.searchIgnoredFolder(ctx, name, at)
	case entry.IsDir() && at.rules.nested[name]:
		return p.scanNested(ctx, name, at)
	case entry.IsDir():
		p.taken[name] = true
		return p.scanEntries(ctx, name, at)
	case entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink:
		p.scanFile(name, at)
	}
	return nil
}

func (p *project) hasRepositoryAt(folder string) bool {
	return slices.ContainsFunc(p.repositories, func(r repository) bool { return r.folder == folder })
}

// isGitDir reports whether a folder is a .git by another name, as git init --separate-git-dir can make one.
func (p *project) isGitDir(folder string) bool {
	dir := p.onDisk(folder)
	return slices.ContainsFunc(p.repositories, func(r repository) bool { return r.GitDir == dir })
}

func (p *project) scanFile(name string, at place) {
	if at.ignored && !at.included {
		p.ignored = append(p.ignored, name)
		return
	}
	if at.ignored {
		p.included = append(p.included, name)
	}
	p.taken[name] = true
	p.files = append(p.files, name)
}

// searchIgnoredFolder takes a folder only if something under it is included.
func (p *project) searchIgnoredFolder(ctx context.Context, folder string, at place) error {
	takenBefore := len(p.taken)
	ignoredBefore := len(p.ignored)
	if p.includes.reachInto(folder) {
		if err := p.scanEntries(ctx, folder, at); err != nil {
			return err
		}
	}
	if len(p.taken) > takenBefore {
		p.taken[folder] = true
	} else {
		p.ignored = append(p.ignored[:ignoredBefore], folder+"/")
	}
	return nil
}

// scanNested scans a submodule or another repository, by its own rules.
func (p *project) scanNested(ctx context.Context, folder string, at place) error {
	nested, err := git.Repo{Dir: p.source.dir}.OpenNested(ctx, folder)
	switch {
	case err != nil:
		// It is a submodule that is not checked out, or has a .git that git cannot use, which the scan names.
		at.rules, err = readPlainRules(ctx, p.onDisk(folder), folder, p.tempDir)
	case nested.IsLinkedWorktree():
		p.worktrees = append(p.worktrees, folder)
		return nil
	default:
		p.repositories = append(p.repositories, repository{Repo: nested, folder: folder})
		at.rules, err = readRules(ctx, nested, folder)
	}
	if err != nil {
		return err
	}
	p.taken[folder] = true
	return p.scanEntries(ctx, folder, at)
}
