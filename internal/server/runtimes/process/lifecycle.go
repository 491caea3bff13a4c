package process

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// stopGrace is how long a container's processes get to end by themselves.
const stopGrace = 2 * time.Second

// guestPID returns the process id of a container's guest, or 0 if it is not running.
func (r *Runtime) guestPID(name string) int { return pidIn(r.path(runtimes.Containers, name)) }

func (r *Runtime) processes(name string) []int {
	return procs.Family(r.guestPID(name), familyVariable(r.path(runtimes.Containers, name)))
}

func (r *Runtime) isPaused(name string) bool {
	_, err := os.Stat(r.path(runtimes.Containers, name, pausedFile))
	return err == nil
}

// Start implements [runtimes.Runtime].
func (r *Runtime) Start(ctx context.Context, container runtimes.Container) error {
	r.startLock.Lock()
	defer r.startLock.Unlock()
	name := container.Name
	created, err := r.readDescription(runtimes.Containers, name)
	if created == nil {
		return cmp.Or(err, sandbox.CodeFailed.Errorf("the sandbox's container is gone"))
	}
	if r.guestPID(name) != 0 {
		return nil
	}
	binary, err := r.FindGuest(ctx)
	if err != nil {
		return err
	}
	// A guest that died has left its children running.
	if err := r.Stop(ctx, name); err != nil {
		return err
	}

	cmd := r.guestCommand(context.WithoutCancel(ctx), binary, *created)
	return launch(cmd, r.path(runtimes.Containers, name))
}

func (r *Runtime) guestCommand(ctx context.Context, binary string, container runtimes.Container) *exec.Cmd {
	dir := r.path(runtimes.Containers, container.Name)
	cmd := exec.CommandContext(ctx, binary, "serve",
		"--workspace", r.path(runtimes.Volumes, container.Workspace, dataDir),
		"--state", r.path(runtimes.Volumes, container.State, dataDir),
		"--run", filepath.Join(dir, runDir),
		"--socket", socketFile,
		"--marker", container.Workspace,
		"--family", familyVariable(dir),
	)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, dataDir)}
	return cmd
}

// Pause implements [runtimes.Runtime].
func (r *Runtime) Pause(_ context.Context, name string) error {
	if r.guestPID(name) == 0 {
		return sandbox.CodeFailed.Errorf("the sandbox's container has stopped")
	}
	if err := os.WriteFile(r.path(runtimes.Containers, name, pausedFile), nil, 0o600); err != nil {
		return err
	}
	// A process may fork before the signal reaches it, so this goes on until it finds no new one.
	var frozen []int
	for {
		found := r.processes(name)
		if slices.Equal(found, frozen) {
			return nil
		}
		procs.Signal(found, syscall.SIGSTOP)
		frozen = found
	}
}

// Thaw implements [runtimes.Runtime].
func (r *Runtime) Thaw(_ context.Context, name string) error {
	if !r.isPaused(name) {
		return nil
	}
	procs.Signal(r.processes(name), syscall.SIGCONT)
	return os.RemoveAll(r.path(runtimes.Containers, name, pausedFile))
}

// Stop implements [runtimes.Runtime].
func (r *Runtime) Stop(_ context.Context, name string) error {
	if name == "" {
		return nil
	}
	if !procs.End(func() []int { return r.processes(name) }, stopGrace) {
		return errors.New("some of the sandbox's processes cannot be ended")
	}
	pausedErr := os.RemoveAll(r.path(runtimes.Containers, name, pausedFile))
	runErr := os.RemoveAll(r.path(runtimes.Containers, name, runDir))
	return errors.Join(pausedErr, runErr)
}

// Dial implements [runtimes.Runtime].
func (r *Runtime) Dial(ctx context.Context, name string) (io.ReadWriteCloser, error) {
	if r.isPaused(name) {
		return nil, errNotRunning
	}
	return dialIn(ctx, r.path(runtimes.Containers, name))
}
