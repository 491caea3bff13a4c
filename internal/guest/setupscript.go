package guest

import (
	"bytes"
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

// setupScript is a file to run, and its text. If there is nothing to run, it has no path.
type setupScript struct {
	path string
	text []byte
}

// findScript returns the path of one of a repository's scripts, or "".
func (s *server) findScript(name string) string {
	for _, dir := range []string{".respawn", ".openhands"} {
		path := filepath.Join(s.projectDir(), dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

// prepareSetupScript takes the uploaded script or, if that is nil, the repository's own. The
// repository's runs where it is, unless it must be normalised or made executable. Any other runs
// from a copy.
func (s *server) prepareSetupScript(uploaded []byte) (setupScript, error) {
	original := setupScript{text: uploaded}
	if uploaded == nil {
		path := s.findScript("setup.sh")
		if path == "" {
			return setupScript{}, nil
		}
		text, err := readWithin(s.workspaceDir, path)
		if err != nil {
			return setupScript{}, err
		}
		original = setupScript{path: path, text: text}
	}
	if bytes.Contains(firstN(original.text, 64), []byte{0}) {
		return setupScript{}, errors.New("setup.sh is saved as UTF-16, or is not text: save it as UTF-8")
	}
	normalised := normaliseText(original.text)
	if original.path != "" && bytes.Equal(normalised, original.text) && original.isShell() {
		return original, nil
	}
	if err := s.account.writeFile(s.stateDir, "setup.sh", normalised, 0o755); err != nil {
		return setupScript{}, err
	}
	return setupScript{path: filepath.Join(s.stateDir, "setup.sh"), text: normalised}, nil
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
func (script setupScript) isShell() bool {
	return !bytes.HasPrefix(script.text, []byte("#!")) || shellShebang.Match(script.text)
}

// shellFlags returns the flags of the script's first line, such as "eu", or "".
func (script setupScript) shellFlags() string {
	match := shellShebang.FindSubmatch(script.text)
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

func (s *server) setupCommand(script setupScript) []string {
	if !script.isShell() {
		return []string{script.path}
	}
	return []string{
		"/bin/sh", "-c", execBashOrSh, "sh",
		"-c", sourceAndReport, script.path, s.executable, script.shellFlags(),
	}
}

func (s *server) runSetupScript(
	ctx context.Context, script setupScript, timeout sandbox.Duration, run *setupRun,
) error {
	timedOut := fmt.Errorf("setup.sh did not end within setup_timeout (%s)", timeout)
	ctx, cancel := withRunningTimeout(ctx, timeout, timedOut)
	defer cancel()

	var report bytes.Buffer
	outputPipe, outputErr := s.newCapture(run)
	reportPipe, reportErr := s.newCapture(&report)
	if err := errors.Join(outputErr, reportErr); err != nil {
		return err
	}
	env := s.childEnv(nil)
	cmd := s.newChild(ctx, env, s.setupCommand(script)...)
	cmd.Stdout = outputPipe.writer
	cmd.Stderr = outputPipe.writer
	cmd.ExtraFiles = []*os.File{environmentFD - 3: reportPipe.writer} // the first extra file is descriptor 3

	started := time.Now()
	err := cmd.Run()
	run.serverPipe = outputPipe.detach()
	reportPipe.finish()
	s.storeExports(env, &report)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case cmd.ProcessState == nil:
		return fmt.Errorf("setup.sh could not be started, as the image needs /bin/sh: %w", err)
	}
	elapsed := time.Since(started).Round(time.Millisecond)
	return fmt.Errorf("setup.sh exited %d after %s", exitCode(cmd.ProcessState), elapsed)
}

// shellVariables are those that a shell sets for itself.
var shellVariables = []string{"_", "SHLVL", "PWD", "OLDPWD"}

// storeExports keeps, in memory alone, the variables that setup set or changed.
func (s *server) storeExports(before map[string]string, report io.Reader) {
	var environ []string
	if err := json.NewDecoder(report).Decode(&environ); err != nil {
		return // the script was killed, or was not run by a shell
	}
	exports := parseEnviron(environ)
	maps.DeleteFunc(exports, func(name, value string) bool {
		previous, wasSet := before[name]
		unchanged := wasSet && previous == value
		return unchanged || slices.Contains(shellVariables, name)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setupExports = exports
}
