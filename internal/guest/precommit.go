package guest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guest/githooks"
)

const preCommitScript = "pre-commit.sh"

// runPreCommitScript turns this process into the project's script, if there is one. git starts a hook at the top of
// the working tree.
func runPreCommitScript(ctx context.Context, args []string) error {
	for _, dir := range []string{".respawn", ".openhands"} {
		path := filepath.Join(dir, preCommitScript)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		sc, err := preparePreCommitScript(ctx, path)
		if err != nil {
			return err
		}
		command := slices.Concat(interpreterOf(sc), []string{sc.path}, args)
		program, err := exec.LookPath(command[0])
		if err != nil {
			return fmt.Errorf("%s needs a program that the image lacks: %w", path, err)
		}
		return syscall.Exec(program, command, os.Environ())
	}
	return nil
}

// preparePreCommitScript returns the script where it is, or a copy if it must be normalised.
func preparePreCommitScript(ctx context.Context, path string) (script, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return script{}, err
	}
	if bytes.Contains(firstN(text, 64), []byte{0}) {
		return script{}, fmt.Errorf("%s is saved as UTF-16, or is not text: save it as UTF-8", path)
	}
	normalised := normaliseText(text)
	if bytes.Equal(normalised, text) {
		return script{path: path, text: text}, nil
	}
	// A copy in .git is one folder below the top too, which scripts rely on to find that.
	copyPath, err := git.Repo{Dir: "."}.Path(ctx, "respawn-"+preCommitScript)
	if err != nil {
		return script{}, err
	}
	return script{path: copyPath, text: normalised}, githooks.WriteFile(copyPath, string(normalised), 0o755)
}

// interpreterOf returns the command that runs a script, which then needs no permission to be run itself.
func interpreterOf(sc script) []string {
	if sc.isShell() {
		shell := []string{"/bin/sh", "-c", execBashOrSh, "sh"}
		if flags := sc.shellFlags(); flags != "" {
			shell = append(shell, "-"+flags)
		}
		return shell
	}
	firstLine, _, _ := strings.Cut(string(sc.text), "\n")
	command := strings.Fields(strings.TrimPrefix(firstLine, "#!"))
	if len(command) == 0 {
		return []string{"/bin/sh"}
	}
	// The image may have the program in another folder than its author's machine has.
	if _, err := exec.LookPath(command[0]); err != nil {
		command[0] = filepath.Base(command[0])
	}
	return command
}
