//go:build linux

package guest_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const preCommitScript = project + ".respawn/pre-commit.sh"

// writeHook makes a hook of the project's own, which logs a word.
func (g *testGuest) writeHook(path, word string) {
	g.write(project+path, "#!/bin/sh\necho "+word+" >> \"$HOME/hooks\"\n")
	g.sh("chmod +x " + path)
}

// hooksOf returns what the hooks have logged during a command.
func (g *testGuest) hooksOf(command string) string {
	g.t.Helper()
	return g.sh(`: > "$HOME/hooks" && ` + command + ` && xargs < "$HOME/hooks"`)
}

func hookedGuest(t *testing.T) *testGuest {
	g := gitGuest(t)
	g.write(preCommitScript, `echo script >> "$HOME/hooks"`)
	g.writeHook("tracked/pre-commit", "own")
	g.writeHook("tracked/post-commit", "after")
	g.sh("git add . && " + commit)
	return g
}

func TestPreCommitRunsAfterTheProjectsHooksWhereverThoseAre(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, setup string }{
		"the repository's config": {before: "git config core.hooksPath tracked"},
		"the global config":       {before: "cp -r tracked ~/all && git config --global core.hooksPath '~/all'"},
		"setup":                   {setup: "git config core.hooksPath tracked"},
		"a link":                  {before: "rm -r .git/hooks && ln -s ../tracked .git/hooks"},
		"git's own folder":        {before: "cp tracked/* .git/hooks && git config core.hooksPath $PWD/.git/hooks"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := hookedGuest(t)
			g.sh(c.before)
			for _, run := range []string{"first", "second"} {
				require.Empty(t, g.setup(run, c.setup).Failure)
				require.Equal(t, "own script after", g.hooksOf(commit))
			}
			require.Empty(t, g.sh("git status --porcelain"))
			require.Equal(t, "own script after", g.hooksOf("git worktree add -q ../tree && cd ../tree && "+commit))
		})
	}
}

func TestPreCommitStillRunsAfterTheAgentHasMovedTheHooks(t *testing.T) {
	t.Parallel()
	g := hookedGuest(t)
	g.resume()
	c := g.startConversation()
	g.sh("git config core.hooksPath tracked")
	c.ask(1, "hello")
	require.Equal(t, "own script after", g.hooksOf(commit))

	g.writeHook("other/pre-commit", "other")
	require.Equal(t, "other script", g.hooksOf("git config core.hooksPath other && "+commit))
	require.Equal(t, "script", g.hooksOf("git config --unset core.hooksPath && "+commit))
	c.ask(2, "hello")
	require.Equal(t, "script", g.hooksOf(commit))
}

func TestSetupSeesTheHooksAsTheProjectHasThem(t *testing.T) {
	t.Parallel()
	g := hookedGuest(t)
	g.sh("git config core.hooksPath tracked")
	g.resume()
	require.Equal(t, "tracked", g.setup("again", "git config core.hooksPath").Tail)
}

func TestAHookOfTheProjectThatFailsStopsTheCommit(t *testing.T) {
	t.Parallel()
	g := hookedGuest(t)
	g.sh("git config core.hooksPath tracked && echo 'exit 1' >> tracked/pre-commit")
	g.resume()
	require.Equal(t, "own", g.hooksOf("! "+commit))
}

func TestPreCommitCopesWithTheWaysInWhichScriptsAreSaved(t *testing.T) {
	t.Parallel()
	g := hookedGuest(t)
	g.resume()
	for name, c := range map[string]struct {
		script, output string
		exit           int
	}{
		"windows":     {"\ufeff#!/bin/sh\r\ncd \"$(dirname \"$0\")/..\"\r\ncat file\r\n", "one\n", 0},
		"in place":    {"echo $0\n", ".respawn/pre-commit.sh\n", 0},
		"not a shell": {"#!/usr/bin/env cat\r\ntext\r\n", "#!/usr/bin/env cat\ntext\n", 0},
		"elsewhere":   {"#!/opt/absent/sed 1d\ntext\n", "text\n", 0},
		"shell flags": {"#!/bin/sh -e\nfalse\necho two\n", "", 1},
		"utf-16":      {"e\x00c\x00", ".respawn/pre-commit.sh is saved as UTF-16, or is not text: save it as UTF-8\n", 1},
	} {
		g.write(preCommitScript, c.script)
		require.Equal(t, execResult{stderr: c.output, exit: c.exit}, g.exec(shell(commit)), name)
	}
}

func TestAHookOfAnEarlierReleaseIsReplaced(t *testing.T) {
	t.Parallel()
	g := hookedGuest(t)
	g.writeHook(".git/hooks/pre-commit.local", "own")
	g.writeHook(".git/hooks/pre-commit", "outdated\n# Installed by respawn.\n")
	g.resume()
	require.Equal(t, "own script", g.hooksOf(commit))
}
