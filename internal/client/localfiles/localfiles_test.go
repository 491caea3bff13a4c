package localfiles_test

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

type (
	files  = map[string]string
	reader = func(context.Context, string) (localfiles.Upload, error)
)

func repository(ctx context.Context, dir string) (localfiles.Upload, error) {
	return localfiles.Repository(ctx, dir, nil)
}

// uploaded returns the files of an upload and its notices.
func uploaded(t *testing.T, read reader, dir string) (files, string) {
	upload, err := read(t.Context(), dir)
	require.NoError(t, err)
	defer upload.Close()
	found := files{}
	for archive := tar.NewReader(upload); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return found, strings.Join(upload.Notices, "\n")
		}
		require.NoError(t, err)
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		if header.Typeflag != tar.TypeDir {
			found[header.Name] = string(content)
		}
	}
}

func outsideGit(found files) []string {
	names := slices.Sorted(maps.Keys(found))
	return slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, ".git/") })
}

var project = files{
	".gitignore":          ".env\nnode_modules/\n*.log\n",
	"main.go":             "",
	".env":                "",
	"node_modules/a/b.js": "",
	"new/a.log":           "",
	"new/a.go":            "",
}

func TestARepositoryGoesWithItsHistoryAndWithoutWhatGitIgnores(t *testing.T) {
	repo := testenv.NewFolder(t)
	repo.Git("init")
	repo.Commit(files{"tracked.log": ""})
	repo.Write(project)
	found, _ := uploaded(t, repository, repo.Dir)
	require.Equal(t, []string{".gitignore", "main.go", "new/a.go", "tracked.log"}, outsideGit(found))
	require.Contains(t, found, ".git/HEAD")
}

func TestGitignoreHoldsInAFolderThatIsNoRepository(t *testing.T) {
	folder := testenv.NewFolder(t)
	folder.Write(project)
	found, _ := uploaded(t, repository, folder.Dir)
	require.Equal(t, []string{".gitignore", "main.go", "new/a.go"}, outsideGit(found))
	require.NoDirExists(t, filepath.Join(folder.Dir, ".git"))
}

func TestWhatASubmoduleIgnoresIsLeftOutToo(t *testing.T) {
	repo := testenv.NewFolder(t)
	repo.Git("init")
	for _, name := range []string{"submodule", "untracked-clone"} {
		repo.Git("init", name)
		inner := repo
		inner.Dir = filepath.Join(repo.Dir, name)
		inner.Commit(files{".gitignore": ".env", ".env": "hunter2"})
		if name == "submodule" {
			repo.Commit(nil)
		}
	}
	found, _ := uploaded(t, repository, repo.Dir)
	require.Equal(t, []string{"submodule/.gitignore", "untracked-clone/.gitignore"}, outsideGit(found))
}

func TestLoginsAreStrippedFromGitsConfiguration(t *testing.T) {
	repo := testenv.NewFolder(t)
	repo.Git("init")
	repo.Git("remote", "add", "origin", "https://ada:hunter2@example.com/app.git")
	repo.Git("remote", "add", "token", "https://hunter2@example.com/token.git")
	repo.Git("remote", "add", "unescaped", "https://ada@corp:hunter2%^@example.com/odd.git")
	repo.Git("remote", "add", "ssh", "ssh://git@example.com/app.git")
	repo.Git("config", "url.https://x:hunter2@example.com/.insteadOf", "https://example.com/@team/")
	repo.Git("config", "http.https://example.com/.extraheader", "AUTHORIZATION: basic hunter2")
	repo.Write(files{
		".git/modules/lib/config": "[remote \"origin\"]\n\turl = https://ada:hunter2@example.com/lib.git\n",
		"config":                  "https://a:b@c",
	})
	found, _ := uploaded(t, repository, repo.Dir)
	for name, content := range found {
		assert.NotContains(t, content, "hunter2", name)
	}
	for _, kept := range []string{
		"https://example.com/app.git",
		"https://example.com/odd.git",
		"ssh://git@example.com/app.git",
	} {
		assert.Contains(t, found[".git/config"], kept)
	}
	require.Equal(t, "https://a:b@c", found["config"], "the user's own files are stored as they are")
}

func TestAgentConfigFollowsLinksAndLeavesOutCredentialsAndPastSessions(t *testing.T) {
	home := testenv.NewFolder(t)
	home.Write(files{
		"config/CLAUDE.md": "rules", "dotfiles/skills/a/SKILL.md": "skill", "config/.credentials.json": "hunter2",
		"config/deep/auth.json": "hunter2", "config/history.jsonl": "hunter2", "config/projects/a/id.jsonl": "hunter2",
		"config/state_5.sqlite-wal": "hunter2", "elsewhere/auth.json": "hunter2", "dotfiles/plain": "hunter2",
	})
	dir := filepath.Join(home.Dir, "config")
	for name, target := range map[string]string{
		"skills":    "../dotfiles/skills",
		"notes.md":  "../elsewhere/auth.json",
		"auth.json": "../dotfiles/plain",
		"loop":      ".",
		"dangling":  "nothing",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	require.NoError(t, os.Link(filepath.Join(dir, "deep/auth.json"), filepath.Join(dir, "another-name")))
	found, notices := uploaded(t, localfiles.AgentConfig, dir)
	require.Equal(t, files{"CLAUDE.md": "rules", "skills/a/SKILL.md": "skill"}, found)
	require.Contains(t, notices, ".credentials.json")
	require.Contains(t, notices, "notes.md")
}

func TestAPathThatCannotBeUsedIsRefusedByItsField(t *testing.T) {
	folder := testenv.NewFolder(t)
	folder.Write(files{"utf16": "\xff\xfe#\x00!\x00", "large": strings.Repeat("#", 1<<20+1)})
	for _, c := range []struct {
		read       reader
		name, want string
	}{
		{localfiles.SetupScript, "missing", "^setup: .*no such file"},
		{localfiles.SetupScript, ".", "^setup: .*directory"},
		{localfiles.SetupScript, "utf16", "^setup: .*UTF-16"},
		{localfiles.SetupScript, "large", "^setup: .*limit of 1MiB"},
		{localfiles.InstallScript, "missing", "^install: .*no such file"},
		{localfiles.InstallScript, "utf16", "^install: .*UTF-16"},
		{localfiles.InstallScript, "large", "^install: .*limit of 1MiB"},
		{repository, "large", "^repo: .*not a folder"},
		{localfiles.AgentConfig, "missing", "^agent_config: .*no such file"},
	} {
		_, err := c.read(t.Context(), filepath.Join(folder.Dir, c.name))
		require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err), c.want)
		require.Regexp(t, c.want, err.Error())
	}
}
