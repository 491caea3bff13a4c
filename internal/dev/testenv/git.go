package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Folder is a folder that a test fills, and runs git in.
type Folder struct {
	Dir string
	tb  testing.TB
	env []string
}

// NewFolder makes an empty folder, and keeps the user's own git settings from the test.
func NewFolder(tb testing.TB) Folder {
	tb.Helper()
	Program(tb, "git")
	f := Folder{Dir: tb.TempDir(), tb: tb}
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL":       os.DevNull,
		"GIT_CONFIG_SYSTEM":       os.DevNull,
		"XDG_CONFIG_HOME":         os.DevNull,
		"GIT_CEILING_DIRECTORIES": filepath.Dir(f.Dir),
		"GIT_AUTHOR_NAME":         "Ada",
		"GIT_AUTHOR_EMAIL":        "ada@example.com",
		"GIT_COMMITTER_NAME":      "Ada",
		"GIT_COMMITTER_EMAIL":     "ada@example.com",
	} {
		tb.Setenv(name, value)
		f.env = append(f.env, name+"="+value)
	}
	return f
}

// Write writes files, given by their paths, and the folders that hold them.
func (f Folder) Write(files map[string]string) {
	f.tb.Helper()
	for name, content := range files {
		path := filepath.Join(f.Dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // If this fails, so does the write.
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			f.tb.Fatal(err)
		}
	}
}

// Git runs a git command that must succeed, and returns its output.
func (f Folder) Git(args ...string) string {
	f.tb.Helper()
	output, err := Output(f.tb.Context(), f.env, "git", append([]string{"-C", f.Dir}, args...)...)
	if err != nil {
		f.tb.Fatal(err)
	}
	return output
}

// Commit writes files, commits all that is in the folder, and returns the commit's id.
func (f Folder) Commit(files map[string]string) string {
	f.tb.Helper()
	f.Write(files)
	f.Git("add", "--all")
	f.Git("commit", "--allow-empty", "--message=Work")
	return f.Git("rev-parse", "HEAD")
}
