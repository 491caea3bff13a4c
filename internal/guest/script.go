package guest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// script is one of a project's, such as setup.sh. Its path is "" if it was uploaded.
type script struct {
	name string
	path string
	text []byte
}

// findScript returns the path of one of a repository's scripts, or "".
func (s *server) findScript(name string) string {
	return cmp.Or(s.findProjectFile(".respawn/"+name), s.findProjectFile(".openhands/"+name))
}

// findProjectFile returns the path of a regular file of the project, or "".
func (s *server) findProjectFile(name string) string {
	path := filepath.Join(s.projectDir(), name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return path
}

// readScript takes the uploaded script or, if that is nil, the one at a path. It returns nil if there is neither.
func (s *server) readScript(name string, uploaded []byte, path string) (*script, error) {
	found := &script{name: name, text: uploaded}
	if uploaded == nil {
		if path == "" {
			return nil, nil
		}
		text, err := readWithin(s.workspaceDir, path)
		if err != nil {
			return nil, sandbox.CodeFailed.Errorf("%s cannot be read: %v", name, err)
		}
		found = &script{name: name, path: path, text: text}
	}
	if bytes.Contains(firstN(found.text, 64), []byte{0}) {
		return nil, sandbox.CodeFailed.Errorf("%s is saved as UTF-16, or is not text: save it as UTF-8", name)
	}
	return found, nil
}

// makeRunnable lets a repository's script run where it is, unless it must be normalised or made executable. Any other
// runs from a copy.
func (s *server) makeRunnable(original script) (script, error) {
	normalised := normaliseText(original.text)
	if original.path != "" && bytes.Equal(normalised, original.text) && original.isShell() {
		return original, nil
	}
	err := s.account.writeFile(s.stateDir, original.name, normalised, 0o755)
	return script{name: original.name, path: filepath.Join(s.stateDir, original.name), text: normalised}, err
}

const byteOrderMark = "\ufeff"

// normaliseText drops a byte-order mark, and changes line ends of CRLF, or all of CR, to LF.
func normaliseText(text []byte) []byte {
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	return text
}

// shellShebang matches a first line that names sh, bash, dash or ash. Its group has the shell's flags.
var shellShebang = regexp.MustCompile(`^#![^\n]*[/ ](?:ba|da|a)?sh\b(?: +-([euxv]+)\b)?`)

// isShell reports whether a shell can source the script, which it cannot if that asks for another interpreter.
func (sc script) isShell() bool {
	return !bytes.HasPrefix(sc.text, []byte("#!")) || shellShebang.Match(sc.text)
}

// shellFlags returns the flags of the script's first line, such as "eu", or "".
func (sc script) shellFlags() string {
	match := shellShebang.FindSubmatch(sc.text)
	if match == nil {
		return ""
	}
	return string(match[1])
}

// environmentFD is the descriptor on which sourceAndReport writes.
const environmentFD = 7

// sourceAndReport runs the script $0 in the shell itself, with the flags $2, and then has the
// guest's binary $1 report the environment. It reports from a trap, for a script that exits, and at
// the end, for one that sets a trap of its own.
const sourceAndReport = `respawn_guest=$1
[ -z "$2" ] || set "-$2"
set --
trap '{ set +x; } 2>/dev/null; "$respawn_guest" environment >&7' EXIT
. "$0"
{ respawn_status=$?; set +x; } 2>/dev/null
"$respawn_guest" environment >&7
exit "$respawn_status"`

// execBashOrSh passes its arguments to bash, or to sh in an image that has no bash.
const execBashOrSh = `exec "$(command -v bash || echo sh)" "$@"`

func (s *server) scriptCommand(sc script) []string {
	if !sc.isShell() {
		return []string{sc.path}
	}
	return []string{
		"/bin/sh", "-c", execBashOrSh, "sh",
		"-c", sourceAndReport, sc.path, s.executable, sc.shellFlags(),
	}
}

// runScript returns the variables that a script set or changed, even if it failed.
func (s *server) runScript(
	ctx context.Context, original script, timeout sandbox.Duration, run *setupRun,
) (exports map[string]string, err error) {
	sc, err := s.makeRunnable(original)
	if err != nil {
		return nil, err
	}
	timedOut := fmt.Errorf("%s did not end within setup_timeout (%s)", sc.name, timeout)
	ctx, cancel := withRunningTimeout(ctx, timeout, timedOut)
	defer cancel()

	var report bytes.Buffer
	outputPipe, outputErr := s.newCapture(run)
	reportPipe, reportErr := s.newCapture(&report)
	if err := errors.Join(outputErr, reportErr); err != nil {
		return nil, err
	}
	env := s.childEnv(nil)
	cmd := s.newChild(ctx, env, s.scriptCommand(sc)...)
	cmd.Stdout = outputPipe.writer
	cmd.Stderr = outputPipe.writer
	cmd.ExtraFiles = []*os.File{environmentFD - 3: reportPipe.writer} // the first extra file is descriptor 3

	started := time.Now()
	err = cmd.Run()
	run.result.Elapsed = time.Since(started).Round(time.Millisecond)
	run.serverPipe = outputPipe.detach()
	reportPipe.finish()
	exports = exportsIn(&report, env)
	switch {
	case err == nil:
		return exports, nil
	case ctx.Err() != nil:
		return exports, context.Cause(ctx)
	case cmd.ProcessState == nil:
		return exports, fmt.Errorf("%s could not be started, as the image needs /bin/sh: %w", sc.name, err)
	}
	return exports, fmt.Errorf("%s exited %d after %s", sc.name, exitCode(cmd.ProcessState), run.result.Elapsed)
}

// shellVariables are those that a shell sets for itself.
var shellVariables = []string{"_", "SHLVL", "PWD", "OLDPWD"}

// exportsIn returns the variables of a script's report that are not as they were before it.
func exportsIn(report io.Reader, before map[string]string) map[string]string {
	var environ []string
	if err := json.NewDecoder(report).Decode(&environ); err != nil {
		return nil // the script was killed, or was not run by a shell
	}
	exports := parseEnviron(environ)
	maps.DeleteFunc(exports, func(name, value string) bool {
		previous, wasSet := before[name]
		unchanged := wasSet && previous == value
		return unchanged || slices.Contains(shellVariables, name)
	})
	return exports
}
