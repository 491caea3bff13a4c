// Package keyfiles finds the files of a project that install.sh is given, and that its result is cached under. It is
// part of the guest. Names are paths from the project folder.
package keyfiles

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// usualNames and usualGlobs are the manifests, lock files and settings of the common package managers.
var (
	usualNames = []string{
		"package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc", "yarn.lock", ".yarnrc", ".yarnrc.yml",
		"pnpm-lock.yaml", "pnpm-workspace.yaml", "bun.lock", "bun.lockb", "bunfig.toml", "deno.json", "deno.lock",
		"pyproject.toml", "poetry.lock", "uv.lock", "pdm.lock", "Pipfile", "Pipfile.lock", "setup.cfg", "environment.yml",
		"go.mod", "go.sum", "go.work", "go.work.sum", "Cargo.toml", "Cargo.lock", "rust-toolchain", "rust-toolchain.toml",
		"Gemfile", "Gemfile.lock", "composer.json", "composer.lock", "mix.exs", "mix.lock", "pubspec.yaml", "pubspec.lock",
		"pom.xml", "gradle.lockfile", "gradle.properties", "packages.lock.json", "global.json",
		".nvmrc", ".node-version", ".python-version", ".ruby-version", ".tool-versions", "mise.toml",
	}
	usualGlobs = []string{"requirements*.txt", "constraints*.txt", "*.gemspec", "*.gradle", "*.gradle.kts", "*.csproj"}
)

// PackageFolders hold what a package manager has installed. The manifests in them are not the project's own.
var PackageFolders = []string{"node_modules", ".venv", "site-packages", "__pycache__"}

// Patterns are those of install.key. With none, the usual files are the key, at any depth.
type Patterns []string

// Match reports whether a file is a key file. A pattern that matches a folder takes all that is in it.
func (p Patterns) Match(name string) bool {
	if len(p) == 0 {
		return isUsual(path.Base(name)) && !slices.ContainsFunc(strings.Split(name, "/"), isPackageFolder)
	}
	for ; name != "."; name = path.Dir(name) {
		if slices.ContainsFunc(p, func(pattern string) bool { return matches(pattern, name) }) {
			return true
		}
	}
	return false
}

func matches(pattern, name string) bool {
	return doublestar.MatchUnvalidated(path.Clean(pattern), name)
}

func isUsual(base string) bool {
	return slices.Contains(usualNames, base) ||
		slices.ContainsFunc(usualGlobs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, base) })
}

func isPackageFolder(base string) bool { return slices.Contains(PackageFolders, base) }

// Find searches all of a project.
func (p Patterns) Find(project *os.Root) ([]string, error) {
	var names []string
	err := fs.WalkDir(project.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && name == ".":
			return err
		case err != nil:
			return nil //nolint:nilerr // A folder that cannot be read has nothing that an install could be given.
		case !entry.IsDir():
			names = append(names, name)
		case entry.Name() == ".git" || (len(p) == 0 && isPackageFolder(entry.Name())):
			return fs.SkipDir
		}
		return nil
	})
	return p.Among(project, names), err
}

// Among returns those of some names that are key files and exist, sorted. A link counts as the file that it leads to,
// if that is in the project.
func (p Patterns) Among(project *os.Root, names []string) []string {
	var found []string
	for _, name := range names {
		if !fs.ValidPath(name) || !p.Match(name) {
			continue
		}
		if info, err := project.Stat(name); err == nil && info.Mode().IsRegular() {
			found = append(found, name)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
