package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

const (
	// stopGrace is how long a container's processes get to end by themselves.
	stopGrace = 2 * time.Second
	// dialTimeout is how long a guest that has started gets to listen on its socket.
	dialTimeout = 10 * time.Second
)

// familyVariable returns the entry in the environment by which a container's processes are known.
func (r *Runtime) familyVariable(name string) string {
	return "RESPAWN_CONTAINER=" + r.path(runtimes.Containers, name)
}

// guestPID returns the process id of a container's guest, or 0 if it is not running.
func (r *Runtime) guestPID(name string) int {
	// A container that was never started has no such file, and so no number.
	text, _ := os.ReadFile(r.path(runtimes.Containers, name, pidFile))
	pid, err := strconv.Atoi(string(text))
	// Another process may have been given the id since.
	if err != nil || !procs.HasVariable(pid, r.familyVariable(name)) {
		return 0
	}
	return pid
}

func (r *Runtime) processes(name string) []int {
	return procs.Family(r.guestPID(name), r.familyVariable(name))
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
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	pid := cmd.Process.Pid
	awaitVariable(pid, r.familyVariable(name))
	return os.WriteFile(r.path(runtimes.Containers, name, pidFile), []byte(strconv.Itoa(pid)), 0o600)
}

// guestCommand gives the guest a session of its own, so that it outlives the worker.
func (r *Runtime) guestCommand(ctx context.Context, binary string, container runtimes.Container) *exec.Cmd {
	dir := r.path(runtimes.Containers, container.Name)
	family := r.familyVariable(container.Name)
	cmd := exec.CommandContext(ctx, binary, "serve",
		"--workspace", r.path(runtimes.Volumes, container.Workspace, dataDir),
		"--state", r.path(runtimes.Volumes, container.State, dataDir),
		"--run", filepath.Join(dir, runDir),
		"--socket", socketFile,
		"--marker", container.Workspace,
		"--family", family,
	)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, dataDir), family}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// awaitVariable waits for a new process's environment, which shows in /proc a moment after it has started.
func awaitVariable(pid int, variable string) {
	deadline := time.Now().Add(time.Second)
	for !procs.HasVariable(pid, variable) && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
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
	dir, err := os.Open(r.path(runtimes.Containers, name))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	// The folder's own path may be longer than a socket's address can be.
	address := fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketFile)

	var dialer net.Dialer
	deadline := time.Now().Add(dialTimeout)
	for {
		state, err := r.Inspect(ctx, runtimes.Containers, name)
		if state != sandbox.Running {
			return nil, cmp.Or(err, errors.New("the container is not running"))
		}
		conn, err := dialer.DialContext(ctx, "unix", address)
		if err == nil || time.Now().After(deadline) {
			return conn, err
		}
		time.Sleep(2 * time.Millisecond)
	}
}
