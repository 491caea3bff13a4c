package project

import (
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
)

// findHidden works out the listing's folders, and which of its files are hidden.
func (l *Listing) findHidden(files *gitFiles, limits *limits) error {
	files.sortPaths()
	top := &folder{}
	l.folders = map[changes.Path]*folder{"": top}
	b := &folderBuilder{folders: l.folders, git: files, limits: limits}
	if err := b.readGitFiles(top); err != nil {
		return err
	}
	for i, f := range l.files {
		parent, err := b.parentFor(f.path)
		if err != nil {
			return err
		}
		_, why := parent.hides(f.path)
		l.files[i].hidden = why != NotHidden
	}

	// A repository may have no files.
	for _, path := range files.paths {
		if end := strings.Index(string(path)+"/", "/.git/"); end > 0 && !path.IsIn(".git") {
			if _, err := b.folderAt(path[:end]); err != nil {
				return err
			}
		}
	}
	return nil
}

// folderBuilder makes each folder from the one above it.
type folderBuilder struct {
	folders map[changes.Path]*folder
	git     *gitFiles
	limits  *limits
}

// parentFor returns the folder that a path is in, and counts the work of checking the path against its rules.
func (b *folderBuilder) parentFor(path changes.Path) (*folder, error) {
	parent, err := b.folderAt(parentOf(path))
	if err != nil || parent.why != NotHidden {
		return parent, err
	}
	if err := b.limits.interrupted(); err != nil {
		return nil, err
	}
	return parent, b.limits.ruleChecks.spend(parent.rules.count() + parent.lfsRules.count())
}

func (b *folderBuilder) folderAt(path changes.Path) (*folder, error) {
	if f, found := b.folders[path]; found {
		return f, nil
	}
	if err := b.limits.paths.spend(1); err != nil {
		return nil, err
	}
	parent, err := b.parentFor(path)
	if err != nil {
		return nil, err
	}
	f := parent.subfolder(path)
	b.folders[path] = f
	return f, b.readGitFiles(f)
}

// readGitFiles applies a folder's own .git, .gitattributes and .gitignore. Git reads none in a folder that it ignores.
func (b *folderBuilder) readGitFiles(f *folder) error {
	gitDir, isWorktree := b.git.gitDirOf(f.path)
	if gitDir != "" && f.why == Ignored && f.repository.tracks(f.path) {
		// This is a submodule, and what is tracked is never ignored.
		f.hiddenRoot = ""
		f.why = NotHidden
	}
	switch {
	case f.why != NotHidden:
		return nil
	case isWorktree && f.path != "":
		f.hiddenRoot = f.path
		f.why = InWorktree
		return nil
	case gitDir != "":
		if err := b.startRepository(f, gitDir); err != nil {
			return err
		}
	}
	if err := b.addRules(&f.lfsRules, f, join(f.path, ".gitattributes"), parseLFSRules); err != nil {
		return err
	}
	return b.addRules(&f.rules, f, join(f.path, ".gitignore"), parseRules)
}

// startRepository makes a folder the top of a repository, in which the outer rules do not hold.
func (b *folderBuilder) startRepository(f *folder, gitDir changes.Path) error {
	r, err := readRepository(b.git, f.path, gitDir, b.limits)
	if err != nil {
		return err
	}
	r.outer = f.repository
	f.repository = r
	f.rules = nil
	f.lfsRules = nil
	return b.addRules(&f.rules, f, join(gitDir, "info/exclude"), parseRules)
}

// addRules puts a file's rules in front of those in force.
func (b *folderBuilder) addRules(inForce **ruleFile, f *folder, file changes.Path, parse func(string) []rule) error {
	text := b.git.contents[file]
	if err := b.limits.ruleBytes.spend(int64(len(text))); err != nil {
		return err
	}
	if rules := parse(string(text)); len(rules) > 0 {
		outer := *inForce
		*inForce = &ruleFile{folder: f.path, rules: rules, outer: outer, total: outer.count() + int64(len(rules))}
	}
	return nil
}
