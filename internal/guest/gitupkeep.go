package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/respawn/respawn/internal/guest/gitmend"
	"github.com/respawn/respawn/sandbox"
)

// This file says when git is mended. Nothing fails for the lack of it: git itself then says what is wrong.

// These limits are for a file that never answers, such as a pipe. The work takes far less.
const (
	setupUpkeepTimeout = sandbox.Duration(2 * time.Minute)
	turnUpkeepTimeout  = sandbox.Duration(5 * time.Second)
)

// mendGitBeforeSetup serves every start, restore and fork, since each of them runs setup.
func (s *server) mendGitBeforeSetup(ctx context.Context) {
	ctx, cancel := withRunningTimeout(ctx, setupUpkeepTimeout, context.DeadlineExceeded)
	defer cancel()
	// Only a crash of the machine leaves empty files, so one look for them in each of its boots is enough.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without it, every start takes that look.
	checkedIn, _ := os.ReadFile(s.gitCheckedPath())           // The file is missing until the first look.
	mayHaveCrashed := len(boot) == 0 || string(boot) != string(checkedIn)

	err := s.mendGit(ctx, gitmend.Order{Search: s.workspaceDir, EmptyFiles: mayHaveCrashed})
	if err == nil && mayHaveCrashed {
		_ = os.WriteFile(s.gitCheckedPath(), boot, 0o600) // If this fails, the next start looks again.
	}
	_ = s.removePreCommitHook(ctx)
}

// gitCheckedPath is a file with the id of the boot in which the workspace was last searched for git's empty files.
func (s *server) gitCheckedPath() string { return s.privatePath("git-checked") }

// forgetGitCheck is for a workspace whose files are replaced, perhaps with some that were stored after a crash.
func (s *server) forgetGitCheck() { _ = os.Remove(s.gitCheckedPath()) }

// mendGitBeforeTurn searches for no other repository, so that a turn does not wait for that.
func (s *server) mendGitBeforeTurn(ctx context.Context) {
	if !s.projectIsRepository() {
		return
	}
	ctx, cancel := withRunningTimeout(ctx, turnUpkeepTimeout, context.DeadlineExceeded)
	defer cancel()
	_ = s.mendGit(ctx, gitmend.Order{})
	_ = s.installPreCommitHook(ctx) // The last turn may have added the script, or moved the hooks.
}

// mendGitAfterTurn acts if the turn's processes may have been killed. An interrupted turn is followed by a start or by
// another turn.
func (s *server) mendGitAfterTurn(reason sandbox.StopReason) {
	if reason == sandbox.EndTurn || reason == sandbox.Interrupted {
		return
	}
	ctx, cancel := withRunningTimeout(context.Background(), turnUpkeepTimeout, context.DeadlineExceeded)
	defer cancel()
	_ = s.mendGit(ctx, gitmend.Order{Search: s.workspaceDir})
}

func (s *server) projectIsRepository() bool {
	return s.projectHas(filepath.Join(".git", "HEAD"))
}

// projectHas follows no link out of the workspace.
func (s *server) projectHas(path string) bool {
	workspace, err := os.OpenRoot(s.workspaceDir)
	if err != nil {
		return false
	}
	defer workspace.Close()
	_, err = workspace.Lstat(filepath.Join(projectName, path))
	return err == nil
}

func (s *server) mendGit(ctx context.Context, order gitmend.Order) error {
	order.Project = s.projectDir()
	order.Family = s.family
	encoded, err := json.Marshal(order)
	if err != nil {
		return err
	}
	return s.runGuestAsUser(ctx, "mend-git", string(encoded))
}

// mendGitCommand is the other end of [server.mendGit].
func mendGitCommand(encoded string) error {
	var order gitmend.Order
	if err := json.Unmarshal([]byte(encoded), &order); err != nil {
		return err
	}
	return gitmend.Mend(context.Background(), order)
}

// runGuestAsUser runs one of the guest binary's commands, which can then do nothing that the sandbox's user cannot.
func (s *server) runGuestAsUser(ctx context.Context, args ...string) error {
	cmd := s.newChild(ctx, s.childEnv(nil), append([]string{s.executable}, args...)...)
	var output tail
	cmd.Stderr = &output
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return errors.New(cmp.Or(output.text(s.secrets), err.Error()))
	}
	return nil
}
