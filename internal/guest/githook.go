package guest

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/respawn/respawn/internal/guest/githooks"
)

// installPreCommitHook does nothing unless the project is a git repository that has a pre-commit.sh.
func (s *server) installPreCommitHook(ctx context.Context) error {
	if !s.projectIsRepository() || s.findScript(preCommitScript) == "" {
		return nil
	}
	return s.runGuestAsUser(ctx, "git-hook", "install", s.projectDir())
}

// removePreCommitHook lets setup.sh find the hooks as it did in its first run, since it may install some again.
func (s *server) removePreCommitHook(ctx context.Context) error {
	if !s.projectHas(filepath.Join(".git", githooks.ConfigFile)) && !s.projectHas(".git/hooks/pre-commit") {
		return nil
	}
	return s.runGuestAsUser(ctx, "git-hook", "remove", s.projectDir())
}

// gitHookCommand is the guest binary's command git-hook, which runs as the sandbox's user.
func gitHookCommand(action string, args []string) error {
	switch {
	case action == "install" && len(args) == 1:
		return githooks.Install(context.Background(), args[0])
	case action == "remove" && len(args) == 1:
		return githooks.Remove(args[0])
	case action == "run":
		return runPreCommitScript(context.Background(), args)
	default:
		return fmt.Errorf("unknown action %q", action)
	}
}
