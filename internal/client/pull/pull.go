// Package pull fetches a sandbox's work into a branch of the user's repository.
// It is the part of the client behind respawn pull.
package pull

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// Result says where a branch is after a pull.
type Result struct {
	Commit  string
	Subject string
	// Replaced is the commit that the branch was at, if that is no longer on the branch.
	Replaced string
	// Notices name what stays behind.
	Notices []string
	// Checkpoint is one whose changes have all been brought or named, or "".
	Checkpoint string
}

// Sandbox is where a pull gets its work from.
type Sandbox struct {
	// OpenWork returns a [guestapi.WorkHeader] and a git bundle, which may leave out what the commits in have reach.
	OpenWork func(have []string) (io.ReadCloser, error)
	// OpenFile returns a tar of a file in the project folder.
	OpenFile func(path string) (io.ReadCloser, error)
}

// Into moves a branch of the repository that a folder is in to the sandbox's work.
func Into(ctx context.Context, dir, branch string, force bool, from Sandbox) (Result, error) {
	repo, err := openRepository(ctx, dir, branch)
	if err != nil {
		return Result{}, err
	}
	bundle, err := os.CreateTemp("", "respawn-*.bundle")
	if err != nil {
		return Result{}, err
	}
	defer os.Remove(bundle.Name())
	newest, _ := repo.Run(ctx, "rev-list", "--max-count=200", "--all") // If this fails, the whole history is sent.
	have := strings.Fields(newest)
	header, downloadErr := download(bundle, from, have)
	if err := errors.Join(downloadErr, bundle.Close()); err != nil {
		return Result{}, err
	}
	// These come first, since a pull that is repeated lists only the objects of commits that are still missing.
	if err := fetchLFSObjects(ctx, repo, from, header.LFSObjects); err != nil {
		return Result{}, err
	}

	var result Result
	if result.Replaced, err = moveBranch(ctx, repo, branch, bundle.Name(), force); err != nil {
		return Result{}, err
	}
	tip, err := repo.Run(ctx, "log", "--max-count=1", "--no-show-signature", "--format=%H %s", refOf(branch), "--")
	result.Commit, result.Subject, _ = strings.Cut(tip, " ")
	result.Notices = slices.Concat(header.Notices,
		describeBranches(ctx, repo, header.Branches),
		describeUnfiltered(ctx, repo, result.Commit, have),
		describeUnrelated(ctx, repo, result.Commit))
	if !header.Partial {
		result.Checkpoint = header.Checkpoint
	}
	return result, err
}

// openRepository takes a bare repository too, since a pull needs no working tree.
func openRepository(ctx context.Context, dir, branch string) (git.Repo, error) {
	repo, err := git.Open(ctx, dir)
	if errors.Is(err, git.ErrNoRepository) {
		repo = git.Repo{Dir: dir}
		if gitDir, isSet := os.LookupEnv("GIT_DIR"); isSet {
			repo = repo.With("GIT_DIR=" + gitDir)
		}
		_, err = repo.Run(ctx, "rev-parse", "--git-dir")
	}
	if err != nil {
		return repo, sandbox.CodeInvalid.Errorf("run pull inside the git repository that is to get the branch (%v)", err)
	}
	if _, err := repo.Run(ctx, "check-ref-format", refOf(branch)); err != nil {
		return repo, sandbox.CodeInvalid.Errorf("%q is not the name of a git branch", branch)
	}
	return repo.With("GIT_REFLOG_ACTION=" + reflogAction), nil
}

func download(bundle io.Writer, from Sandbox, have []string) (guestapi.WorkHeader, error) {
	work, err := from.OpenWork(have)
	if err != nil {
		return guestapi.WorkHeader{}, err
	}
	defer work.Close()
	body := bufio.NewReader(work)
	header, err := guestapi.ReadLine[guestapi.WorkHeader](body, guestapi.MaxWorkHeaderBytes)
	if err != nil {
		return header, err
	}
	_, err = io.Copy(bundle, body)
	return header, err
}
