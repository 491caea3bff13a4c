package gitcopy

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// The lists below have the kinds of settings. Any kind that is in none may name a program, a path or a secret of the
// user's machine, and is left out.
var (
	// keptFromAnyScope decide how git sees the files, or are habits that need nothing of the machine.
	keptFromAnyScope = strings.Fields(`
		core.autocrlf core.eol core.filemode core.symlinks core.sparsecheckout core.sparsecheckoutcone
		core.whitespace core.commentchar core.commentstring core.checkroundtripencoding apply.whitespace
		i18n.commitencoding commit.cleanup branch.autosetupmerge branch.autosetuprebase checkout.defaultremote
		fetch.prune pull.rebase pull.ff push.default push.autosetupremote push.followtags
		merge.conflictstyle merge.ff merge.log merge.renames merge.renormalize merge.autostash
		rebase.autosquash rebase.autostash rebase.updaterefs rerere.enabled rerere.autoupdate
		diff.algorithm diff.renames diff.ignoresubmodules submodule.recurse notes.displayref notes.rewriteref`)

	// keptFromRepository describe its remotes, branches and submodules.
	keptFromRepository = strings.Fields(`
		remote.*.fetch remote.*.push remote.*.tagopt remote.*.prune remote.*.prunetags remote.*.skipdefaultupdate
		remote.*.promisor remote.*.partialclonefilter extensions.partialclone
		branch.*.merge branch.*.rebase branch.*.description
		submodule.active submodule.*.active submodule.*.branch submodule.*.ignore submodule.*.shallow
		submodule.*.fetchrecursesubmodules status.showuntrackedfiles`)

	// remoteChoices have the name of a remote, or a URL in its place.
	remoteChoices = []string{"branch.*.remote", "branch.*.pushremote", "remote.pushdefault"}

	// notMissed are about the layout on the user's disk, or have had their effect on the copy in another way.
	notMissed = strings.Fields(`
		core.repositoryformatversion core.bare core.worktree core.logallrefupdates core.ignorecase
		core.precomposeunicode core.splitindex core.untrackedcache core.excludesfile core.attributesfile
		index.sparse index.version extensions.objectformat extensions.worktreeconfig extensions.refstorage
		extensions.relativeworktrees include.path includeif.*.path user.name user.email url.*.insteadof
		lfs.repositoryformatversion lfs.*.access filter.*.clean filter.*.smudge filter.*.process filter.*.required
		branch.*.vscode-merge-base respawn.branch`)

	// signing is named whatever its scope, since its user expects signed commits.
	signing = []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"}
)

func (c *copier) copyConfig(ctx context.Context) error {
	for _, s := range c.userConfig {
		if err := c.copySetting(ctx, s); err != nil {
			return err
		}
	}
	c.copyHooksPath()
	if branch := c.source.Branch(ctx); branch != "" {
		c.newConfig.add(git.BaseBranchKey, branch)
	}
	return c.write("config", c.newConfig.encode())
}

func (c *copier) copySetting(ctx context.Context, s setting) error {
	kind := s.kind()
	switch {
	case slices.Contains(keptFromAnyScope, kind):
		// Only the value in force is kept, so that git config can change it in the sandbox.
		if c.newConfig.get(kind).name == "" {
			c.newConfig = append(c.newConfig, c.userConfig.get(kind))
		}
	case slices.Contains(signing, kind):
		if c.userConfig.get(kind).isTrue() {
			c.omitSetting(s)
		}
	case !s.own || slices.Contains(notMissed, kind) || kind == HooksPathKey:
	case slices.Contains(keptFromRepository, kind):
		c.newConfig = append(c.newConfig, s)
	case kind == "submodule.*.update" && !strings.HasPrefix(s.value, "!"):
		c.newConfig = append(c.newConfig, s)
	case slices.Contains(remoteChoices, kind) && c.namesRemote(s.value):
		c.newConfig = append(c.newConfig, s)
	case slices.Contains(remoteChoices, kind) || slices.Contains(urlKinds, kind):
		return c.copyURL(ctx, s)
	default:
		c.omitSetting(s)
	}
	return nil
}

func (c *copier) omitSetting(s setting) {
	c.omitted.Settings = append(c.omitted.Settings, s.kind())
}

// namesRemote reports whether text is the name of a remote, or the "." that stands for the repository itself.
func (c *copier) namesRemote(text string) bool {
	isOfRemote := func(s setting) bool { return s.section == "remote" && s.subsection == text }
	return text == "." || slices.ContainsFunc(c.userConfig, isOfRemote)
}

// HooksPathKey is the setting that names the folder of hooks, as [Omissions] has it.
const HooksPathKey = "core.hookspath"

// copyHooksPath keeps hooks that are part of the project, since those are written to run on any machine.
func (c *copier) copyHooksPath() {
	s := c.userConfig.get(HooksPathKey)
	switch {
	case s.value == "":
	case !path.IsAbs(s.value) && c.IsUploaded(path.Clean(s.value)):
		c.newConfig = append(c.newConfig, s)
	default:
		c.omitSetting(s)
	}
}
