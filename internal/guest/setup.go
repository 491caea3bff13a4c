package guest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// setupRun is one run of setup. As an io.Writer it takes the script's output.
type setupRun struct {
	secrets *secrets
	output  *feed
	stream  mask.Stream
	tail    tail
	done    chan struct{}
	result  guestapi.SetupResult
}

func (r *setupRun) Write(p []byte) (int, error) {
	_, _ = r.tail.Write(p)
	r.keep(r.stream.Push(r.secrets.masks(), p))
	return len(p), nil
}

// keep drops what is past the limit, or does not fit on the disk: neither should stop the script.
func (r *setupRun) keep(masked []byte) {
	_, _ = r.output.Write(masked[:min(int64(len(masked)), guestapi.MaxSetupOutput-r.output.written())])
}

func (s *server) setup(ctx context.Context, in guestapi.SetupInput) (guestapi.SetupResult, error) {
	run, err := s.startSetup(context.WithoutCancel(ctx), in)
	if err != nil {
		return guestapi.SetupResult{}, err
	}
	select {
	case <-run.done:
		return run.result, nil
	case <-ctx.Done():
		return guestapi.SetupResult{}, ctx.Err()
	}
}

func (s *server) startSetup(ctx context.Context, in guestapi.SetupInput) (*setupRun, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if run, started := s.setups[in.ID]; started {
		return run, nil
	}
	leave, err := s.gate.enter(false)
	if err != nil {
		return nil, err
	}
	output, err := newFeed(s.private("setup", filepath.Base(in.ID)))
	if err != nil {
		leave()
		return nil, err
	}
	run := &setupRun{secrets: s.secrets, output: output, done: make(chan struct{})}
	s.setups, s.exports = map[string]*setupRun{in.ID: run}, nil
	go func() {
		err := s.runSetup(ctx, in, run)
		run.keep(run.stream.Flush())
		output.end()
		run.result = guestapi.SetupResult{HasOutput: output.written() > 0, Tail: run.tail.text(s.secrets)}
		if err != nil {
			run.result.Failure = err.Error()
			if s.diskFull() {
				run.result.Failure += "; " + guestapi.ErrDiskFull.Error()
			}
		}
		s.gate.setReady(err == nil)
		leave()
		close(run.done)
	}()
	return run, nil
}

func (s *server) setupOutput(ctx context.Context, id string, _ io.Reader, output io.Writer) error {
	s.mu.Lock()
	run := s.setups[id]
	s.mu.Unlock()
	if run == nil {
		return sandbox.CodeNotFound.Errorf("there is no such run of setup")
	}
	return run.output.follow(ctx, output)
}

func (s *server) runSetup(ctx context.Context, in guestapi.SetupInput, output io.Writer) error {
	if err := s.adoptWorkspace(); err != nil {
		return fmt.Errorf("give the workspace to the image's user: %w", err)
	}
	script, text, err := s.prepareScript(in.Script)
	if err == nil && script != "" {
		err = s.runScript(ctx, script, text, in.Timeout, output)
	}
	if err != nil {
		return err
	}
	if err := s.installHook(); err != nil {
		return fmt.Errorf("install the pre-commit hook: %w", err)
	}
	return nil
}

// adoptWorkspace hands the files over when the image's user has changed.
func (s *server) adoptWorkspace() error {
	owner := func(info fs.FileInfo) int {
		stat, _ := info.Sys().(*syscall.Stat_t)
		return int(stat.Uid)
	}
	top, err := os.Stat(s.workspace)
	if err != nil || owner(top) == s.account.UID {
		return err
	}
	err = filepath.WalkDir(s.workspace, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == s.workspace {
			return err
		}
		if info, err := d.Info(); err != nil || owner(info) != owner(top) {
			return err
		}
		return os.Lchown(path, s.account.UID, s.account.GID)
	})
	if err != nil {
		return err
	}
	return os.Lchown(s.workspace, s.account.UID, s.account.GID)
}

// findScript returns the path of one of a repository's scripts, or "".
func (s *server) findScript(name string) string {
	for _, dir := range []string{".respawn", ".openhands"} {
		if info, err := os.Stat(filepath.Join(s.project(), dir, name)); err == nil && info.Mode().IsRegular() {
			return filepath.Join(s.project(), dir, name)
		}
	}
	return ""
}

// prepareScript returns the file to run and its text. A script with CRLF line ends or a byte-order
// mark runs from a clean copy.
func (s *server) prepareScript(uploaded []byte) (path string, text []byte, err error) {
	if text = uploaded; uploaded == nil {
		if path = s.findScript("setup.sh"); path == "" {
			return "", nil, nil
		}
		if text, err = readWithin(s.workspace, path); err != nil {
			return "", nil, err
		}
	}
	if bytes.Contains(text[:min(len(text), 64)], []byte{0}) {
		return "", nil, errors.New("setup.sh is saved as UTF-16, or is not text: save it as UTF-8")
	}
	clean := bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if !bytes.Contains(clean, []byte("\n")) {
		clean = bytes.ReplaceAll(clean, []byte("\r"), []byte("\n"))
	}
	if path != "" && bytes.Equal(clean, text) && !foreign(text) {
		return path, text, nil
	}
	return filepath.Join(s.state, "setup.sh"), clean, s.account.write(s.state, "setup.sh", clean, 0o755)
}

// readWithin reads a file that the sandbox's user controls, following no link out of dir.
func readWithin(dir, path string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	relative, err := filepath.Rel(dir, path)
	if err != nil {
		return nil, err
	}
	return root.ReadFile(relative)
}

var shellLine = regexp.MustCompile(`^#![^\n]*[/ ](ba|da|a)?sh\b(?: +-([euxv]+)\b)?`)

// foreign reports whether a script asks for an interpreter that cannot source it.
func foreign(text []byte) bool { return bytes.HasPrefix(text, []byte("#!")) && !shellLine.Match(text) }

// sourcing runs the script $0 in the shell itself and then reports the environment on descriptor 7:
// from a trap, for a script that exits, and at the end, for one that sets a trap of its own.
const sourcing = `respawn_guest=$1
[ -z "$2" ] || set "-$2"
set --
trap '{ set +x; } 2>/dev/null; "$respawn_guest" environment >&7' EXIT
. "$0"
{ respawn_status=$?; set +x; } 2>/dev/null
"$respawn_guest" environment >&7
exit "$respawn_status"`

const bashOrSh = `exec "$(command -v bash || echo sh)" "$@"`

func (s *server) runScript(ctx context.Context, script string, text []byte, limit sandbox.Duration, output io.Writer) error {
	ctx, cancel := withLimit(ctx, limit, fmt.Errorf("setup.sh did not end within setup_timeout (%s)", limit))
	defer cancel(nil)
	args := []string{script}
	if !foreign(text) {
		var flags string
		if match := shellLine.FindSubmatch(text); match != nil {
			flags = string(match[2])
		}
		args = []string{"/bin/sh", "-c", bashOrSh, "sh", "-c", sourcing, script, s.self, flags}
	}
	var report bytes.Buffer
	said, saidErr := s.newCapture(output)
	reported, reportErr := s.newCapture(&report)
	if err := errors.Join(saidErr, reportErr); err != nil {
		return err
	}
	env := s.variables(nil)
	cmd := s.command(ctx, env, args...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = said.writer, said.writer, []*os.File{7 - 3: reported.writer}
	started := time.Now()
	err := cmd.Run()
	said.finish()
	reported.finish()
	s.keepExports(env, &report)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case cmd.ProcessState == nil:
		return fmt.Errorf("setup.sh could not be started, as the image needs /bin/sh: %w", err)
	}
	return fmt.Errorf("setup.sh exited %d after %s", exitCode(cmd.ProcessState), time.Since(started).Round(time.Millisecond))
}

// keepExports keeps, in memory alone, the variables that setup set or changed.
func (s *server) keepExports(before map[string]string, report io.Reader) {
	var environ []string
	if json.NewDecoder(report).Decode(&environ) != nil {
		return
	}
	exports := parseEnviron(environ)
	maps.DeleteFunc(exports, func(name, value string) bool {
		was, wasSet := before[name]
		return (wasSet && was == value) || name == "_" || name == "SHLVL" || name == "PWD" || name == "OLDPWD"
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exports = exports
}
