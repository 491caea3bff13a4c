package localfiles

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint"
)

// Repository reads a folder as a tar, with its history and without what git ignores.
func Repository(ctx context.Context, dir string) (Upload, error) {
	if err := needFolder("repo", dir); err != nil {
		return Upload{}, err
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Upload{}, unreadable("repo", err)
	}
	ignored, err := ignoredIn(ctx, dir)
	if err != nil {
		return Upload{}, unreadable("repo", err)
	}
	ignoreNested(ctx, dir, ignored)
	var upload Upload
	if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && !info.IsDir() {
		ignored[".git"] = true
		upload.Notices = append(upload.Notices, dir+" is a linked worktree or a submodule, so its files go without their history")
	}
	plain := Streamed("repo", func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 256<<10)
		return errors.Join(checkpoint.Archive(buffered, dir, func(name string, _ bool) bool { return ignored[name] }), buffered.Flush())
	})
	upload.Reader = Streamed("repo", func(w io.Writer) error {
		defer plain.Close()
		return withoutLogins(w, plain)
	})
	return upload, nil
}

// ignoredIn asks git. For a folder that is in no repository it lends it an empty one, so that .gitignore holds there too.
func ignoredIn(ctx context.Context, dir string) (map[string]bool, error) {
	list := []string{"-C", dir, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"}
	listed, err := exec.CommandContext(ctx, "git", list...).Output()
	if _, notRepository := os.Stat(filepath.Join(dir, ".git")); notRepository != nil && (err != nil || bytes.HasPrefix(listed, []byte("./\x00"))) {
		empty, tempErr := os.MkdirTemp("", "respawn-")
		if tempErr != nil {
			return nil, tempErr
		}
		defer os.RemoveAll(empty)
		if err = exec.CommandContext(ctx, "git", "init", "--quiet", "--bare", empty).Run(); err == nil {
			listed, err = exec.CommandContext(ctx, "git", append([]string{"--git-dir", empty, "--work-tree", "."}, list...)...).Output()
		}
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	if err != nil {
		return nil, fmt.Errorf("git cannot say what it ignores in %s: %w", dir, err)
	}
	ignored := map[string]bool{}
	for name := range strings.SplitSeq(string(listed), "\x00") {
		ignored[strings.TrimSuffix(name, "/")] = true
	}
	return ignored, nil
}

// ignoreNested adds what submodules and other repositories under dir ignore, since git lists nothing inside them.
func ignoreNested(ctx context.Context, dir string, ignored map[string]bool) {
	_ = filepath.WalkDir(dir, func(full string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, full) // it is under dir
		if err != nil {
			return err // the archive will report it
		}
		if parent := path.Dir(name); entry.Name() == ".git" && parent != "." {
			inner, _ := ignoredIn(ctx, filepath.Dir(full)) // a stray .git is no repository
			for innerName := range inner {
				ignored[parent+"/"+innerName] = true
			}
		}
		if entry.IsDir() && (ignored[name] || entry.Name() == ".git") {
			return fs.SkipDir
		}
		return nil
	})
}

var (
	// git takes logins that are not escaped as a URL's must be, so net/url cannot find them all.
	httpLogin   = regexp.MustCompile(`(?i)(https?://)[^\s/]*@`)
	extraHeader = regexp.MustCompile(`(?im)^\s*extraheader\s*=.*$`)
)

// withoutLogins copies a tar, less the tokens that people and CI systems keep in git's configuration.
func withoutLogins(w io.Writer, r io.Reader) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	in, out := tar.NewReader(r), tar.NewWriter(buffered)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return errors.Join(out.Close(), buffered.Flush())
		}
		content := io.Reader(in)
		if err == nil && header.Typeflag == tar.TypeReg && path.Base(header.Name) == "config" && strings.Contains("/"+header.Name, "/.git/") {
			var config []byte
			config, err = io.ReadAll(in)
			config = httpLogin.ReplaceAll(extraHeader.ReplaceAll(config, nil), []byte("$1"))
			content, header.Size = bytes.NewReader(config), int64(len(config))
		}
		if err == nil {
			err = out.WriteHeader(header)
		}
		if err == nil {
			_, err = io.Copy(out, content)
		}
		if err != nil {
			return err
		}
	}
}
