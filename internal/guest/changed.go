package guest

import (
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

func (s *server) listChanged(_ context.Context, in guestapi.ChangedInput, _ io.Reader, output io.Writer) error {
	differences, known := s.workspaceTree(nil).Differences(in.From, in.To)
	changed, rulesChanged := projectChanges(differences)
	// Whether a deleted file counts depends on the rules from before, and only those of now can be read.
	if !known || (rulesChanged && len(changed.Deleted) > 0) {
		return json.NewEncoder(output).Encode(guestapi.Changed{})
	}
	project, err := os.OpenRoot(s.projectDir())
	if err != nil {
		return err
	}
	defer project.Close()

	reader := gitFileReader{
		project:     project.FS(),
		projectDir:  s.projectDir(),
		withIndexes: in.WithIndexes,
		visited:     map[string]bool{},
		contents:    map[changes.Path][]byte{},
	}
	for _, file := range slices.Concat(changed.Written, changed.Deleted) {
		reader.readFolder(path.Dir(string(file)))
	}
	changed.GitFiles = reader.contents
	changed.Known = reader.size <= maxGitFileBytes
	return json.NewEncoder(output).Encode(changed)
}

// projectChanges picks the differences that are in the project folder and in no .git. It also reports whether one that
// is in either has changed what git ignores.
func projectChanges(differences []checkpoint.Difference) (changed guestapi.Changed, rulesChanged bool) {
	for _, difference := range differences {
		name, inProject := strings.CutPrefix(difference.Path, path.Base(sandbox.ProjectDir)+"/")
		if !inProject {
			continue
		}
		rulesChanged = rulesChanged || changesRules(difference)
		switch {
		case strings.Contains("/"+name+"/", "/.git/"):
		case difference.To.Exists():
			changed.Written = append(changed.Written, changes.Path(name))
		default:
			changed.Deleted = append(changed.Deleted, changes.Path(name))
		}
	}
	return changed, rulesChanged
}

func changesRules(difference checkpoint.Difference) bool {
	endsIn := func(suffix string) bool { return strings.HasSuffix(difference.Path, suffix) }
	isAddedOrDeleted := difference.From.Exists() != difference.To.Exists()
	return endsIn("/.gitignore") || endsIn("/.git") || endsIn("/info/exclude") || endsIn("/info/sparse-checkout") ||
		(endsIn("/.git/HEAD") && isAddedOrDeleted)
}

// maxGitFileBytes leaves room in an answer for the paths, and for the files' encoding.
const maxGitFileBytes = guestapi.MaxChangedBytes / 2

// gitFileReader gathers the files that say what git ignores in some of a project's folders.
type gitFileReader struct {
	project     fs.FS
	projectDir  string
	withIndexes bool

	visited  map[string]bool
	contents map[changes.Path][]byte
	// size counts the files that were left out for being over the limit too.
	size int64
}

// readFolder reads the files of a folder, and of those above it.
func (r *gitFileReader) readFolder(folder string) {
	if r.visited[folder] {
		return
	}
	r.visited[folder] = true
	r.readFolder(path.Dir(folder))
	r.read(path.Join(folder, ".gitignore"))

	gitDir := path.Join(folder, ".git")
	if target, isPointer := strings.CutPrefix(string(r.read(gitDir)), "gitdir: "); isPointer {
		target = strings.TrimRight(target, "\r\n")
		gitDir = path.Join(folder, target)
		if path.IsAbs(target) {
			gitDir = strings.TrimPrefix(target, r.projectDir+"/")
		}
	}
	if r.read(path.Join(gitDir, "HEAD")) != nil {
		r.readGitDir(gitDir)
	}
}

func (r *gitFileReader) readGitDir(gitDir string) {
	for _, name := range []string{"commondir", "config", "info/exclude"} {
		r.read(path.Join(gitDir, name))
	}
	if !r.withIndexes {
		return
	}
	entries, _ := fs.ReadDir(r.project, gitDir) // With no index, a repository tracks nothing.
	for _, entry := range entries {
		if entry.Name() == "index" || strings.HasPrefix(entry.Name(), "sharedindex.") {
			r.read(path.Join(gitDir, entry.Name()))
		}
	}
}

// read keeps and returns the content of a regular file. For anything else it returns nil.
func (r *gitFileReader) read(name string) []byte {
	info, err := fs.Lstat(r.project, name)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	r.size += info.Size()
	if r.size > maxGitFileBytes {
		return nil
	}
	content, err := fs.ReadFile(r.project, name)
	if err != nil {
		return nil
	}
	r.contents[changes.Path(name)] = content
	return content
}
