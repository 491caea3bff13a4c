package localfiles_test

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/git"
)

// layout is a repository as someone has it.
type layout struct {
	name string
	// build is a script that starts in a repository with two commits of the files a and dir/b. What it leaves as
	// its current folder is uploaded.
	build   string
	include []string
	// check is a script that must pass in the sandbox.
	check string
	// notices are patterns, one for each notice in order.
	notices []string
	// differs says that git is not expected to show the same on both sides.
	differs bool
	// needs is a program that the layout is built with.
	needs string
}

const functions = `
commit() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; git add -A; git commit -qm "$1 $2"; }
new() { dir=$1; shift; git init -qb main "$@" "$dir"; cd "$dir"; commit a 1; commit dir/b 1; }
diverge() { git switch -qc side; commit a side; commit c side; git switch -q main; commit a main; }
resolve() { echo resolved >a; git add a; }
submodule() { git -c protocol.file.allow=always submodule -q "$@"; }
is() { [ "$1" = "$2" ] || { echo "'$1' is not '$2'" >&2; exit 1; }; }
fails() { if "$@"; then echo "$* passed" >&2; exit 1; fi; }
`

// standInGuest does what the guest's filter commands do.
const standInGuest = `#!/bin/sh
case $1 in
lfs-clean) exec git lfs clean ;;
lfs-smudge) exec git lfs smudge ;;
esac
cat >.git/raw
cat ".git/respawn/cleaned/$(openssl dgst -sha256 -r <.git/raw | cut -c1-64)" 2>/dev/null || cat .git/raw
`

// whatGitShows must print the same for the user and in the sandbox.
const whatGitShows = `
export GIT_OPTIONAL_LOCKS=0
git status --porcelain=v2 --branch --no-renames
git ls-files -v --stage
git log --format='%H %P %s %N' HEAD -- 2>/dev/null || true
git for-each-ref --format='%(refname) %(objectname) %(symref)' refs/heads refs/tags refs/remotes refs/notes`

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", functions+script)
	cmd.Dir = dir
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", script, output, &stderr)
	return strings.TrimSpace(string(output))
}

// isolate keeps the machine's git settings from a test, and fails the test if it leaves temporary files.
func isolate(t *testing.T) {
	tools := testenv.NewFolder(t).Dir
	guest := filepath.Join(tools, "guest")
	require.NoError(t, os.WriteFile(guest, []byte(standInGuest), 0o700))
	t.Setenv("RESPAWN_GUEST", guest)
	t.Setenv("GIT_EDITOR", "true")
	t.Setenv("TMPDIR", t.TempDir())
	t.Cleanup(func() {
		left, _ := filepath.Glob(filepath.Join(os.TempDir(), "respawn-*"))
		assert.Empty(t, left)
	})
}

func readTar(t *testing.T, dir string, include []string) ([]byte, []string) {
	upload, err := localfiles.Repository(t.Context(), dir, include)
	require.NoError(t, err)
	defer upload.Close()
	archive, err := io.ReadAll(upload)
	require.NoError(t, err)
	return archive, upload.Notices
}

func extract(t *testing.T, archive []byte) string {
	dir := filepath.Join(t.TempDir(), "project")
	require.NoError(t, checkpoint.Extract(bytes.NewReader(archive), dir, checkpoint.Owner{
		UID: os.Getuid(), GID: os.Getgid(),
	}))
	return dir
}

// contents returns each regular file under a folder, and has "" for all else there.
func contents(t *testing.T, dir string) files {
	found := files{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		found[path] = string(content)
		return err
	}))
	return found
}

func (l layout) test(t *testing.T) {
	if l.needs != "" {
		testenv.Program(t, l.needs)
	}
	machine := t.TempDir()
	dir := shell(t, machine, "{\nnew repo\n"+l.build+"\n} >&2; pwd")
	before := contents(t, machine)
	archive, notices := readTar(t, dir, l.include)
	again, _ := readTar(t, dir, l.include)
	assert.True(t, bytes.Equal(archive, again), "a second upload has the same bytes")
	for path, content := range contents(t, machine) {
		old, existed := before[path]
		assert.True(t, existed && old == content, "%s was written", path)
	}
	if assert.Len(t, notices, len(l.notices)) {
		for i, pattern := range l.notices {
			assert.Regexp(t, pattern, notices[i])
			assert.NotContains(t, notices[i], "hunter2")
		}
	}

	sandbox := extract(t, archive)
	var shownToUser string
	if !l.differs {
		shownToUser = shell(t, dir, whatGitShows)
	}
	require.NoError(t, os.Rename(machine, machine+"-gone"))
	for path, content := range contents(t, sandbox) {
		assert.False(t, strings.Contains(content, machine), "%s names the user's machine", path)
		assert.False(t, strings.Contains(content, "hunter2"), "%s has a secret", path)
	}
	if !l.differs {
		assert.Equal(t, shownToUser, shell(t, sandbox, whatGitShows))
		assertBaseIsRecorded(t, sandbox)
	}
	shell(t, sandbox, l.check)
	shell(t, sandbox, `find . -name .git | while read -r found; do (
		test -d "$found"
		cd "$found/.."
		git fsck --no-dangling
		echo work >work
		git add --sparse work
		git commit -qm work
	) done`)
}

// assertBaseIsRecorded checks that nothing in a new sandbox passes for the agent's work.
func assertBaseIsRecorded(t *testing.T, dir string) {
	repo, err := git.Open(t.Context(), dir)
	require.NoError(t, err)
	snapshot, err := repo.Snapshot(t.Context())
	require.NoError(t, err)
	assert.Equal(t, string(snapshot), shell(t, dir, "cat .git/"+git.BaseFilesRef))
	assert.Equal(t, repo.Resolve(t.Context(), "HEAD"), repo.Resolve(t.Context(), git.BaseHeadRef))
	branch, _ := repo.Config(t.Context(), git.BaseBranchKey)
	assert.Equal(t, repo.Branch(t.Context()), branch)
}

func TestAnUploadThatIsNeverReadOrFailsLeavesNoTemporaryFiles(t *testing.T) {
	isolate(t)
	dir := shell(t, t.TempDir(), "new repo; pwd")
	upload, err := localfiles.Repository(t.Context(), dir, nil)
	require.NoError(t, err)
	require.NoError(t, upload.Close())

	shell(t, dir, `rm -f ".git/objects/$(git rev-parse HEAD~ | sed 's|..|&/|')"`)
	_, err = localfiles.Repository(t.Context(), dir, nil)
	require.ErrorContains(t, err, "packing the history")
}
