package changes_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// files has the content of each file by its path. That of a link is "-> " and its target.
type files map[string]string

// project is a folder on disk, and the contents that changes to it need.
type project struct {
	changes.Folder
	t     *testing.T
	dir   string
	blobs changes.Blobs
}

func newProject(t *testing.T, initial files) project {
	dir := t.TempDir()
	for name, content := range initial {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	folder, err := changes.OpenFolder(dir)
	require.NoError(t, err)
	t.Cleanup(folder.Close)
	blobs, err := changes.NewBlobs()
	require.NoError(t, err)
	t.Cleanup(blobs.Close)
	return project{Folder: folder, t: t, dir: dir, blobs: blobs}
}

// version takes a content as [files] has it, or "" for none. One that begins with "#!" is an executable.
func (p project) version(content string) changes.Version {
	if content == "" {
		return changes.Version{}
	}
	mode := git.ModeFile
	content, isLink := strings.CutPrefix(content, "-> ")
	if isLink {
		mode = git.ModeSymlink
	} else if strings.HasPrefix(content, "#!") {
		mode = git.ModeExecutable
	}
	sum, err := p.blobs.Add(strings.NewReader(content))
	require.NoError(p.t, err)
	return changes.Version{Mode: mode, Sum: sum}
}

func (p project) change(path changes.Path, from, to string) changes.Change {
	return changes.Change{Path: path, From: p.version(from), To: p.version(to)}
}

// checkAndWrite writes changes in which Check must find no conflict.
func (p project) checkAndWrite(edits ...changes.Change) error {
	conflicts, err := p.Check(edits)
	require.NoError(p.t, err)
	require.Empty(p.t, conflicts)
	return p.Write(edits, p.blobs)
}

// look describes the folder without the code under test. An empty folder has the content "empty folder".
func (p project) look() files {
	found := files{}
	require.NoError(p.t, filepath.WalkDir(p.dir, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(p.t, err)
		name := strings.TrimPrefix(path, p.dir+"/")
		if target, err := os.Readlink(path); err == nil {
			found[name] = "-> " + target
		} else if content, err := os.ReadFile(path); err == nil {
			found[name] = string(content)
		} else if children, _ := os.ReadDir(path); entry.IsDir() && len(children) == 0 {
			found[name] = "empty folder"
		}
		return nil
	}))
	return found
}

func (p project) chmod(permissions map[string]fs.FileMode) {
	for name, mode := range permissions {
		require.NoError(p.t, os.Chmod(filepath.Join(p.dir, name), mode))
	}
}

func (p project) requirePermissions(want map[string]fs.FileMode) {
	for name, mode := range want {
		info, err := os.Lstat(filepath.Join(p.dir, name))
		require.NoError(p.t, err)
		require.Equal(p.t, mode.String(), info.Mode().String(), name)
	}
}

var (
	beforeSwaps = files{
		"file-dir": "a", "file-link": "b", "dir-file/deep/in": "c", "dir-link/in": "d",
		"link-file": "-> real/in", "link-dir": "-> real", "old/in": "e", "real/in": "kept",
	}
	afterSwaps = files{
		"file-dir/in": "1", "file-link": "-> real", "dir-file": "2", "dir-link": "-> real",
		"link-file": "3", "link-dir/in": "4", "real/in": "kept",
	}
)

// swaps returns the changes from beforeSwaps to afterSwaps.
func (p project) swaps() (edits []changes.Change) {
	for _, path := range []string{
		"dir-file", "dir-file/deep/in", "dir-link", "dir-link/in", "file-dir", "file-dir/in", "file-link",
		"link-dir", "link-dir/in", "link-file", "old/in",
	} {
		edits = append(edits, p.change(changes.Path(path), beforeSwaps[path], afterSwaps[path]))
	}
	return edits
}

func TestFilesFoldersAndLinksTakeEachOthersPlaces(t *testing.T) {
	t.Parallel()
	p := newProject(t, beforeSwaps)
	require.NoError(t, p.checkAndWrite(p.swaps()...))
	require.Equal(t, afterSwaps, p.look())
}

func TestAWriteThatWasCutShortIsCompletedByTheSameChanges(t *testing.T) {
	t.Parallel()
	for written := 1; written <= len(newProject(t, nil).swaps()); written++ {
		p := newProject(t, beforeSwaps)
		var removals, others []changes.Change
		for _, edit := range p.swaps() {
			if edit.To.Exists() {
				others = append(others, edit)
			} else {
				removals = append(removals, edit)
			}
		}
		require.NoError(t, p.checkAndWrite(append(removals, others...)[:written]...))
		require.NoError(t, p.checkAndWrite(p.swaps()...))
		require.Equal(t, afterSwaps, p.look(), "after %d changes", written)
	}
}

func TestAWriteThatFailsAtItsLastFileChangesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, beforeSwaps)
	// Only the write finds that the last file is behind a link, since it makes that link itself.
	edits := append(p.swaps(), p.change("new/link", "", "-> ../real"), p.change("new/link/file", "", "through"))
	require.ErrorContains(t, p.checkAndWrite(edits...), "nothing was changed: write new/link/file")
	require.Equal(t, beforeSwaps, p.look())
}

func TestAWriteThatIsTakenBackLeavesPermissionsAsTheyWere(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"deleted": "a", "linked": "b", "modified": "c", "script": "#!d"})
	permissions := map[string]fs.FileMode{"deleted": 0o600, "linked": 0o600, "modified": 0o640, "script": 0o744}
	p.chmod(permissions)
	require.ErrorContains(t, p.checkAndWrite(
		p.change("deleted", "a", ""), p.change("modified", "c", "#!c"), p.change("script", "#!d", "d"),
		p.change("linked", "b", "-> ."), p.change("link", "", "-> ."), p.change("link/file", "", "through"),
	), "nothing was changed")
	p.requirePermissions(permissions)
}

func TestAFileThatIsReplacedKeepsItsPermissions(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"private": "a", "script": "#!b", "to-run": "c", "to-read": "#!d"})
	p.chmod(map[string]fs.FileMode{"private": 0o600, "script": 0o744, "to-run": 0o640, "to-read": 0o750})
	require.NoError(t, p.checkAndWrite(
		p.change("private", "a", "new"), p.change("script", "#!b", "#!new"),
		p.change("to-run", "c", "#!new"), p.change("to-read", "#!d", "new"),
	))
	p.requirePermissions(map[string]fs.FileMode{"private": 0o600, "script": 0o744, "to-run": 0o750, "to-read": 0o640})
}

func TestCheckNamesEachChangeThatCannotBeWrittenAndFollowsNoLink(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"edited": "mine", "file": "a", "dir/in": "b", "link": "-> dir"})
	conflicts, err := p.Check([]changes.Change{
		p.change("edited", "old", "new"),
		p.change("file/in", "", "new"),
		p.change("dir", "", "new"),
		p.change("link/new", "", "new"),
		p.change("link/in", "b", "new"),
		p.change(".git/config", "", "new"),
		p.change("fine", "", "new"),
	})
	require.NoError(t, err)
	require.Equal(t, []changes.Conflict{
		{Path: "edited", Reason: "it was changed just now"},
		{Path: "file/in", Reason: "file is in its way"},
		{Path: "dir", Reason: "dir/in is in its way"},
		{Path: "link/new", Reason: "link is in its way"},
		{Path: "link/in", Reason: "it was changed just now"},
		{Path: ".git/config", Reason: "it is outside the project, or in .git"},
	}, conflicts)
}

func TestAFileThatWasEditedSinceTheCheckIsNotOverwritten(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"edited": "mine"})
	edits := []changes.Change{p.change("added", "", "new"), p.change("edited", "old", "new")}
	require.ErrorContains(t, p.Write(edits, p.blobs), "edited: it was changed just now")
	require.Equal(t, files{"edited": "mine"}, p.look())
}
