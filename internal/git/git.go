// Package git runs the git program, for the client on the user's repositories and for the guest on the sandbox's.
// Its commands run no hook, and change nothing that they were not asked to change.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ID is the id of an object. The empty one stands for an object that does not exist.
type ID string

// Repo is a repository and its working tree.
type Repo struct {
	// Dir is the top of the working tree, and GitDir the folder that has its HEAD and index. Neither has a link in it.
	Dir, GitDir string
	env         []string
}

// ErrNoRepository says that a folder is in no working tree.
var ErrNoRepository = errors.New("not a git repository")

// Open finds the working tree that a folder is in. GIT_DIR and GIT_WORK_TREE count only for a folder that is in none
// without them, since a hook or an alias that runs respawn has them set for its own repository.
func Open(ctx context.Context, dir string) (Repo, error) {
	repo, err := discover(ctx, dir, nil)
	if !errors.Is(err, ErrNoRepository) || os.Getenv("GIT_DIR") == "" || os.Getenv("GIT_WORK_TREE") == "" {
		return repo, err
	}
	gitDir, gitDirErr := filepath.Abs(os.Getenv("GIT_DIR"))
	top, topErr := filepath.Abs(os.Getenv("GIT_WORK_TREE"))
	if err := errors.Join(gitDirErr, topErr); err != nil {
		return Repo{}, err
	}
	return discover(ctx, dir, []string{"GIT_DIR=" + gitDir, "GIT_WORK_TREE=" + top})
}

var noRepositoryMessage = regexp.MustCompile(`not a git repository|cannot use bare repository`)

func discover(ctx context.Context, dir string, env []string) (Repo, error) {
	seeker := Repo{Dir: dir, env: env}
	// Files that came from a sandbox can make a folder look like a bare repository, whose settings must not count.
	inside, err := seeker.Run(ctx, "-c", "safe.bareRepository=explicit", "rev-parse", "--is-inside-work-tree")
	if inside == "false" || (err != nil && noRepositoryMessage.MatchString(err.Error())) {
		return Repo{}, ErrNoRepository
	}
	if err != nil {
		return Repo{}, err
	}
	// Each is asked for alone, since a path may have a line break in it.
	top, topErr := seeker.Run(ctx, "rev-parse", "--show-toplevel")
	gitDir, gitDirErr := seeker.Run(ctx, "rev-parse", "--absolute-git-dir")
	return Repo{Dir: top, GitDir: gitDir}, errors.Join(topErr, gitDirErr)
}

// With returns the repository with more variables, each as NAME=value, in the environment of its commands.
func (r Repo) With(env ...string) Repo {
	r.env = slices.Concat(r.env, env)
	return r
}

// Quarantined returns a view of the repository that reads its objects, and writes new ones to another folder.
func (r Repo) Quarantined(ctx context.Context, objectsDir string) (Repo, error) {
	own, err := r.Path(ctx, "objects")
	if err != nil {
		return Repo{}, err
	}
	if err := os.MkdirAll(filepath.Join(objectsDir, "pack"), 0o700); err != nil {
		return Repo{}, err
	}
	return r.With("GIT_OBJECT_DIRECTORY="+objectsDir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+Quote(own)), nil
}

// redirectingVariables would turn a command on another repository, or change what its paths mean.
var redirectingVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE", "GIT_CONFIG",
	"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// quietSettings keep a command from running hooks, from leaving files behind, and from refusing a file's line ends.
var quietSettings = []string{
	"-c", "core.hooksPath=" + os.DevNull,
	"-c", "core.fsmonitor=",
	"-c", "core.splitIndex=false",
	"-c", "core.safecrlf=false",
	"-c", "gc.auto=0",
	"-c", "maintenance.auto=false",
}

// Command returns a git command that is yet to be run, as by [Wait].
func (r Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	return r.plainCommand(ctx, slices.Concat(quietSettings, args))
}

// plainCommand sees the configuration as its user wrote it. Its messages are in English, so they can be recognised.
func (r Repo) plainCommand(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir = r.Dir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(redirectingVariables, name)
	})
	cmd.Env = append(cmd.Env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0")
	if r.GitDir != "" {
		cmd.Env = append(cmd.Env, "GIT_DIR="+r.GitDir, "GIT_WORK_TREE="+r.Dir)
	}
	cmd.Env = append(cmd.Env, r.env...)
	return cmd
}

// Error is a git command that exited with a code other than 0.
type Error struct {
	ExitCode int
	Stderr   string
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git exited %d", e.ExitCode)
	}
	return "git: " + e.Stderr
}

// Wait runs a command to its end. If that fails, the error is an [Error].
func Wait(cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &Error{ExitCode: exit.ExitCode(), Stderr: strings.TrimSpace(stderr.String())}
	}
	return err
}

func output(cmd *exec.Cmd) (string, error) {
	var stdout strings.Builder
	cmd.Stdout = &stdout
	err := Wait(cmd)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// Run returns a command's output, less the line break at its end.
func (r Repo) Run(ctx context.Context, args ...string) (string, error) {
	return output(r.Command(ctx, args...))
}

// Feed is [Repo.Run] with standard input.
func (r Repo) Feed(ctx context.Context, input string, args ...string) (string, error) {
	cmd := r.Command(ctx, args...)
	cmd.Stdin = strings.NewReader(input)
	return output(cmd)
}

// List is [Repo.Run] for a command that ends each item with a NUL.
func (r Repo) List(ctx context.Context, args ...string) ([]string, error) {
	text, err := r.Run(ctx, args...)
	return SplitItems(text), err
}

// SplitItems splits text in which each item ends with a NUL.
func SplitItems(text string) []string {
	items := strings.Split(text, "\x00")
	return items[:len(items)-1]
}

// JoinItems is the inverse of [SplitItems].
func JoinItems(items []string) string {
	return strings.Join(append(slices.Clip(items), ""), "\x00")
}

// Config runs git config. Unlike the other commands, it sees the user's own hooksPath.
func (r Repo) Config(ctx context.Context, args ...string) (string, error) {
	return output(r.plainCommand(ctx, append([]string{"config"}, args...)))
}

// Setting returns the value of a key, which options of git config may precede, or "" if it is not set.
func (r Repo) Setting(ctx context.Context, args ...string) string {
	value, _ := r.Config(ctx, append([]string{"--get"}, args...)...) // It prints nothing if it fails.
	return value
}

// Path returns where the repository keeps a file such as "index" or "info/exclude", which depends on its layout.
func (r Repo) Path(ctx context.Context, name string) (string, error) {
	path, err := output(r.plainCommand(ctx, []string{"rev-parse", "--git-path", name}))
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	return filepath.Join(r.Dir, path), nil
}

// CommonDir returns the folder of git's files that all the worktrees of the repository share.
func (r Repo) CommonDir(ctx context.Context) (string, error) {
	dir, err := r.Run(ctx, "rev-parse", "--git-common-dir")
	if err != nil || filepath.IsAbs(dir) {
		return dir, err
	}
	return filepath.Join(r.Dir, dir), nil
}

// Resolve returns the object that a revision names, or "" if there is none.
func (r Repo) Resolve(ctx context.Context, revision string) ID {
	id, _ := r.Run(ctx, "rev-parse", "--quiet", "--verify", revision) // It prints nothing if it fails.
	return ID(id)
}

// HasCommit reports whether the repository has a commit.
func (r Repo) HasCommit(ctx context.Context, id ID) bool {
	return id.IsValid() && r.With("GIT_NO_LAZY_FETCH=1").Resolve(ctx, string(id)+"^{commit}") != ""
}

// IsAncestor reports whether a commit is another, or in its history.
func (r Repo) IsAncestor(ctx context.Context, ancestor, of ID) bool {
	_, err := r.Run(ctx, "merge-base", "--is-ancestor", string(ancestor), string(of))
	return err == nil
}

// Branch returns the name of the branch that is checked out, or "" if HEAD is detached.
func (r Repo) Branch(ctx context.Context) string {
	ref, _ := r.Run(ctx, "symbolic-ref", "--quiet", "HEAD") // It prints nothing if it fails.
	return strings.TrimPrefix(ref, "refs/heads/")
}

// IsValid reports whether text from elsewhere is a SHA-1 or a SHA-256, and so can be given to git.
func (id ID) IsValid() bool {
	return (len(id) == 40 || len(id) == 64) && strings.Trim(string(id), "0123456789abcdef") == ""
}

var configEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// ConfigValue writes a value as it stands in a configuration file.
func ConfigValue(value string) string {
	escaped := configEscapes.Replace(value)
	if strings.ContainsAny(escaped, " \t\r#;") {
		return `"` + escaped + `"`
	}
	return escaped
}

// Quote writes a path in double quotes with git's escapes.
func Quote(path string) string {
	var quoted strings.Builder
	for _, b := range []byte(path) {
		if b < ' ' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}
