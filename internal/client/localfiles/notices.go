package localfiles

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/client/gitcopy"
)

// notices are lines for the user.
type notices []string

// addAbout adds a line that has a few of the names in place of its %s, unless there are none.
func (n *notices) addAbout(names []string, format string) {
	if len(names) > 0 {
		*n = append(*n, fmt.Sprintf(format, someOf(names)))
	}
}

// someOf lists the first few distinct names, and counts the rest.
func someOf(names []string) string {
	const shown = 5
	var first []string
	seen := map[string]bool{}
	for _, name := range names {
		if !seen[name] && len(first) < shown {
			first = append(first, name)
		}
		seen[name] = true
	}
	if len(seen) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(first, ", "), len(seen)-shown)
	}
	return strings.Join(first, ", ")
}

// notices says which files an upload has and lacks, where the user may expect otherwise.
func (p *project) notices() notices {
	var n notices
	switch p.source.kind {
	case partOfWorkingTree:
		n.addAbout([]string{p.source.repo.Dir},
			"repo: this folder is part of a repository, and goes with no history; to bring it all, use --repo %s")
	case bareRepository:
		n = append(n, "repo: this folder is not the repository's working tree, so the files are those of HEAD")
	case plainFolder, workingTree:
	}
	n.addAbout(envFilesFirst(p.ignored), "repo: left out, as git ignores them: %s; --include GLOB brings one")
	n.addAbout(p.worktrees, "repo: left out, as linked worktrees: %s")
	n.addAbout(p.strayGits, "repo: left out, as git does not take them for repositories: %s")
	n.addAbout(envFilesFirst(p.included), "include: stored in the bucket as they are, with no secret masked: %s")
	n.addAbout(p.includes.unmatched(), "include: nothing matches %s")
	return n
}

// envFilesFirst puts the files that an app most likely needs at the front, and then those nearest the top.
func envFilesFirst(names []string) []string {
	rank := func(name string) int {
		base := path.Base(name)
		if !strings.HasSuffix(name, "/") && (strings.HasPrefix(base, ".env") || strings.HasSuffix(base, ".env")) {
			return -1
		}
		return strings.Count(path.Clean(name), "/")
	}
	return slices.SortedStableFunc(slices.Values(names), func(a, b string) int { return rank(a) - rank(b) })
}

// historyNotices says what the repositories of an upload lack. They share lines, since there may be dozens.
func historyNotices(each []gitcopy.Omissions) notices {
	var all gitcopy.Omissions
	for _, omitted := range each {
		all.State = append(all.State, omitted.State...)
		all.Settings = append(all.Settings, omitted.Settings...)
		all.Hooks = append(all.Hooks, omitted.Hooks...)
		all.LocalURLs = append(all.LocalURLs, omitted.LocalURLs...)
		all.Filters = append(all.Filters, omitted.Filters...)
		all.OlderLFSFiles = all.OlderLFSFiles || omitted.OlderLFSFiles
	}
	if all.OlderLFSFiles {
		all.State = slices.Insert(all.State, 0, "any older versions of LFS files")
	}
	var n notices
	n.addAbout(all.State, "repo: left out of the history: %s")
	n.addAbout(all.Hooks, "repo: left out, as hooks in .git: %s")
	n.addAbout(all.Settings, "repo: left out, as git settings for your machine: %s")
	if slices.Contains(all.Settings, gitcopy.HooksPathKey) {
		n = append(n, "repo: your hooks do not run in the sandbox, as core.hooksPath names a folder that is not uploaded; "+
			"--include brings an ignored one, or setup.sh can install them")
	}
	n.addAbout(all.LocalURLs, "repo: left with no URL, as theirs is a path on your machine: %s")
	n.addAbout(all.Filters, "repo: files that change in the sandbox are committed without your filter %s")
	return n
}
