package githooks

import (
	"os"
	"path/filepath"
)

// usualHook runs the hook that was there before, and then the project's script. Under another name it has been moved
// aside by a tool that installed a hook of its own, which the earlier one may well call again.
const usualHook = hookHeader + `if [ "${0##*/}" = pre-commit ] && [ -x "$0.local" ]; then "$0.local" "$@" || exit; fi
` + runScript

func installInUsualDir(dir string) error {
	hook := filepath.Join(dir, "pre-commit")
	if !isOurs(hook) {
		if err := ignoreMissing(os.Rename(hook, hook+".local")); err != nil {
			return err
		}
	}
	if err := removeDisplaced(hook); err != nil {
		return err
	}
	return WriteFile(hook, usualHook, 0o755)
}

func removeFromUsualDir(dir string) error {
	hook := filepath.Join(dir, "pre-commit")
	if err := removeDisplaced(hook); err != nil {
		return err
	}
	if !isOurs(hook) {
		return nil
	}
	if err := os.Remove(hook); err != nil {
		return err
	}
	return ignoreMissing(os.Rename(hook+".local", hook))
}

// removeDisplaced removes respawn's hook from where the pre-commit framework moves it, and goes on running it.
func removeDisplaced(hook string) error {
	if !isOurs(hook + ".legacy") {
		return nil
	}
	return os.Remove(hook + ".legacy")
}
