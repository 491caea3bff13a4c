package guest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guest/repo"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// repoTask is something of package repo, which the guest has its own program do as the sandbox's user.
type repoTask string

const (
	taskRecordBase repoTask = "record-base"
	taskWork       repoTask = "work"
	taskSync       repoTask = "sync"
)

func (s *server) work(ctx context.Context, in guestapi.WorkInput, _ io.Reader, output io.Writer) error {
	leave, err := s.gate.enter()
	if err != nil {
		return err
	}
	defer leave()
	input, err := guestapi.WithLine(in, nil)
	if err != nil {
		return err
	}
	return s.runRepoTask(ctx, taskWork, input, output)
}

func (s *server) sync(ctx context.Context, _ guestapi.None, upload io.Reader) (guestapi.Synced, error) {
	leave, err := s.gate.enter()
	if err != nil {
		return guestapi.Synced{}, err
	}
	defer leave()
	// No checkpoint may see half of a sync, and one that has its whole upload goes on if its worker goes away.
	s.workspaceMu.Lock()
	defer s.workspaceMu.Unlock()
	var answer bytes.Buffer
	if err := s.runRepoTask(context.WithoutCancel(ctx), taskSync, upload, &answer); err != nil {
		return guestapi.Synced{}, err
	}
	var synced guestapi.Synced
	err = json.Unmarshal(answer.Bytes(), &synced)
	return synced, err
}

// recordBase is for a project that git has just made or changed, or whose upload has no base. If it fails, as in an
// image with no git, a pull only cannot tell the user's uncommitted changes from the agent's.
func (s *server) recordBase(ctx context.Context, in guestapi.CloneInput) {
	gitDir := filepath.Join(s.projectDir(), ".git")
	_, err := os.Lstat(filepath.Join(gitDir, git.BaseFilesRef))
	uploadHasBase := err == nil && in.Branch == ""
	if isDir(gitDir) && !uploadHasBase {
		_ = s.runRepoTask(ctx, taskRecordBase, nil, io.Discard)
	}
}

func (s *server) runRepoTask(ctx context.Context, task repoTask, input io.Reader, output io.Writer) error {
	// An image need have no /tmp.
	scratch, err := os.MkdirTemp(s.stateDir, "scratch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := s.account.chown(scratch); err != nil {
		return err
	}
	env := s.childEnv(nil)
	env["TMPDIR"] = scratch

	cmd := s.newChild(ctx, env, s.executable, "repo", string(task))
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, output, &stderr
	cmd.WaitDelay = time.Second
	err = cmd.Run()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	var failure sandbox.Error
	if json.NewDecoder(bytes.NewReader(stderr.Bytes())).Decode(&failure) != nil {
		return fmt.Errorf("%s: %w: %s", task, err, stderr.String())
	}
	if failure.Code == "" {
		return errors.New(failure.Message)
	}
	return &failure
}

// doRepoTask is the child's side of [server.runRepoTask]. It works in the folder that it was started in.
func doRepoTask(task repoTask) error {
	err := task.do(context.Background())
	if err == nil {
		return nil
	}
	if guestapi.IsDiskFull(err) {
		err = guestapi.ErrDiskFull
	}
	reportErr := json.NewEncoder(os.Stderr).Encode(sandbox.Error{Code: sandbox.CodeOf(err), Message: err.Error()})
	return errors.Join(err, reportErr)
}

func (task repoTask) do(ctx context.Context) error {
	switch task {
	case taskRecordBase:
		return repo.RecordBase(ctx, ".")
	case taskWork:
		var in guestapi.WorkInput
		if err := json.NewDecoder(os.Stdin).Decode(&in); err != nil {
			return err
		}
		return repo.WriteWork(ctx, os.Stdout, ".", in)
	case taskSync:
		synced, err := repo.Sync(ctx, ".", os.Stdin)
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(synced)
	}
	return fmt.Errorf("unknown task %q", task)
}
