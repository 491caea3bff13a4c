package guest

import (
	"bytes"
	"os"
	"path/filepath"
)

const (
	hooksDir = ".git/hooks"
	hookPath = hooksDir + "/pre-commit"
)

// preCommitHook runs the hook that was there before, and then the repository's script.
const preCommitHook = `#!/bin/sh
# Installed by respawn.
earlier="$(dirname "$0")/pre-commit.local"
if [ -x "$earlier" ]; then "$earlier" "$@" || exit; fi
for script in .respawn/pre-commit.sh .openhands/pre-commit.sh; do
	[ -f "$script" ] || continue
	if [ -x "$script" ]; then exec "./$script" "$@"; fi
	exec "$(command -v bash || echo sh)" "$script" "$@"
done
`

// installPreCommitHook does nothing unless the project is a git repository that has a pre-commit.sh.
func (s *server) installPreCommitHook() error {
	if !isDir(filepath.Join(s.projectDir(), ".git")) || s.findScript("pre-commit.sh") == "" {
		return nil
	}
	project, err := os.OpenRoot(s.projectDir())
	if err != nil {
		return err
	}
	defer project.Close()
	if err := project.MkdirAll(hooksDir, 0o755); err != nil {
		return err
	}
	if err := project.Lchown(hooksDir, s.account.UID, s.account.GID); err != nil {
		return err
	}
	if _, err := project.Lstat(hookPath); err == nil {
		existing, _ := project.ReadFile(hookPath) // a hook that cannot be read is not respawn's
		if bytes.Contains(existing, []byte("Installed by respawn")) {
			return nil
		}
		if err := project.Rename(hookPath, hookPath+".local"); err != nil {
			return err
		}
	}
	return s.account.writeFile(s.projectDir(), hookPath, []byte(preCommitHook), 0o755)
}
