package guest

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// setupRun is one run of setup or of an install. As an io.Writer it takes the script's output.
type setupRun struct {
	id      string
	secrets *secrets
	masker  mask.Stream
	output  *feed
	tail    tail
	// serverPipe has what is printed after the script has exited. It is nil if no script ran.
	serverPipe io.ReadCloser
	servers    *serverOutput
	// isSetUp says that the run has made the sandbox ready.
	isSetUp bool
	// done is closed once result is complete.
	done   chan struct{}
	result guestapi.SetupResult
}

func (r *setupRun) Write(p []byte) (int, error) {
	_, _ = r.tail.Write(p)
	r.store(r.masker.Push(r.secrets.masks(), p))
	return len(p), nil
}

// store drops what is past the limit, or does not fit on the disk: neither should stop the script.
func (r *setupRun) store(masked []byte) {
	room := guestapi.MaxSetupOutput - r.output.written()
	_, _ = r.output.Write(firstN(masked, int(room)))
}

// endOutput ends setup's own output, and starts to keep that of its servers.
func (r *setupRun) endOutput() {
	unflushed := r.masker
	heldBack := r.masker.Flush()
	r.store(heldBack)
	r.output.end()
	if r.serverPipe == nil {
		close(r.servers.ended)
		return
	}
	go r.servers.keep(r.serverPipe, unflushed, len(heldBack))
}

func (s *server) setup(ctx context.Context, in guestapi.SetupInput) (guestapi.SetupResult, error) {
	return s.awaitRun(ctx, in.ID, func(ctx context.Context, run *setupRun) error { return s.runSetup(ctx, in, run) })
}

// runWork is what a [setupRun] does.
type runWork func(context.Context, *setupRun) error

func (s *server) awaitRun(ctx context.Context, id string, work runWork) (guestapi.SetupResult, error) {
	// The run outlives this call, so that a retry can attach to it.
	run, err := s.findOrStartRun(context.WithoutCancel(ctx), id, work)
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

func (s *server) findOrStartRun(ctx context.Context, id string, work runWork) (*setupRun, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latestSetup != nil && s.latestSetup.id == id {
		return s.latestSetup, nil
	}
	leave, err := s.gate.enter()
	if err != nil {
		return nil, err
	}
	output, err := newFeed(s.privatePath("setup", filepath.Base(id)))
	if err != nil {
		leave()
		return nil, err
	}
	run := &setupRun{id: id, secrets: s.secrets, output: output, done: make(chan struct{})}
	run.servers = &serverOutput{secrets: s.secrets, ended: make(chan struct{})}
	s.latestSetup = run
	s.setupExports = nil
	go func() {
		err := work(ctx, run)
		run.endOutput()
		s.completeResult(run, err)
		s.gate.setReady(run.isSetUp)
		leave()
		close(run.done)
	}()
	return run, nil
}

func (s *server) runSetup(ctx context.Context, in guestapi.SetupInput, run *setupRun) error {
	if err := s.chownWorkspace(); err != nil {
		return fmt.Errorf("give the workspace to the image's user: %w", err)
	}
	s.mendGitBeforeSetup(ctx)
	if in.Install != nil {
		var err error
		run.result.Install, err = s.installState(ctx, *in.Install)
		if run.result.Install == guestapi.InstallCurrent && in.Reinstall {
			run.result.Install = guestapi.InstallStale
		}
		if err != nil || run.result.Install == guestapi.InstallStale {
			return err
		}
	}
	if err := s.runSetupScript(ctx, in, run); err != nil {
		return err
	}
	if err := s.installPreCommitHook(ctx); err != nil {
		return fmt.Errorf("install the pre-commit hook: %w", err)
	}
	run.isSetUp = true
	return nil
}

// runSetupScript keeps the script's exports, in memory alone. Those of one that fails serve the commands that mend it.
func (s *server) runSetupScript(ctx context.Context, in guestapi.SetupInput, run *setupRun) error {
	found, err := s.readScript("setup.sh", in.Script, s.findScript("setup.sh"))
	if err != nil || found == nil {
		return err
	}
	exports, err := s.runScript(ctx, *found, in.Timeout, run)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setupExports = exports
	return err
}

func (s *server) completeResult(run *setupRun, err error) {
	run.result.HasOutput = run.output.written() > 0
	run.result.Tail = run.tail.text(s.secrets)
	if err == nil {
		return
	}
	run.result.Failure = err.Error()
	if s.diskFull() {
		run.result.Failure += "; " + guestapi.ErrDiskFull.Error()
	}
}

func (s *server) setupOutput(ctx context.Context, id string, _ io.Reader, output io.Writer) error {
	run, err := s.findSetup(id)
	if err != nil {
		return err
	}
	return run.output.follow(ctx, output)
}

// findSetup knows only of the latest run.
func (s *server) findSetup(id string) (*setupRun, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latestSetup == nil || s.latestSetup.id != id {
		return nil, sandbox.CodeNotFound.Errorf("there is no such run of setup")
	}
	return s.latestSetup, nil
}
