// Package process runs each sandbox's guest as a local process in a folder, with no isolation and
// no limits. It is for a first look and for quick tests, and needs Linux.
package process

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// Files in a resource's folder. The description is written last.
const (
	descriptionFile = "description.json"
	pidFile         = "pid"
	pausedFile      = "paused"
	socketFile      = "guest.sock"
)

// Runtime implements [runtimes.Runtime].
type Runtime struct {
	// Dir holds a folder for each container and volume.
	Dir string
	// Guest is the guest binary; by default it is looked for.
	Guest string

	starting sync.Mutex
}

var _ runtimes.Runtime = (*Runtime)(nil)

func (r *Runtime) path(kind runtimes.Kind, names ...string) string {
	return filepath.Join(r.Dir, string(kind)+"s", filepath.Join(names...))
}

// family is the variable that marks a container's processes.
func (r *Runtime) family(name string) string {
	return "RESPAWN_CONTAINER=" + r.path(runtimes.Containers, name)
}

// Capabilities implements [runtimes.Runtime]. Every image and every network is this machine's, so a
// spec that was written for Docker runs unchanged.
func (r *Runtime) Capabilities() runtimes.Capabilities {
	return runtimes.Capabilities{
		CanFreeze:              true,
		KeepsStoppedContainers: true,
		HasDefaultImage:        true,
		HasNamedNetworks:       true,
		NoSnapshotReason:       "the process runtime has no system of its own",
	}
}

// FindGuest returns the guest binary.
func (r *Runtime) FindGuest(context.Context) (string, error) {
	return runtimes.FindGuest(r.Guest, runtime.GOARCH, false)
}

// Ping implements [runtimes.Runtime].
func (r *Runtime) Ping(context.Context) error {
	if runtime.GOOS != "linux" {
		return sandbox.CodeFailed.Errorf("the process runtime needs Linux: use Docker")
	}
	return os.MkdirAll(r.Dir, 0o700)
}

// Prepare implements [runtimes.Runtime]. Every image is this machine.
func (r *Runtime) Prepare(context.Context, string, func(string)) (string, error) { return "host", nil }

// Create implements [runtimes.Runtime].
func (r *Runtime) Create(_ context.Context, c runtimes.Container) (string, error) {
	description, err := json.Marshal(c)
	if err != nil {
		return "", err
	}
	for _, dir := range []string{r.path(runtimes.Volumes, c.Workspace), r.path(runtimes.Volumes, c.State), r.path(runtimes.Containers, c.Name)} {
		if err := os.MkdirAll(filepath.Join(dir, "data"), 0o700); err != nil {
			return "", err
		}
		if err := renameio.WriteFile(filepath.Join(dir, descriptionFile), description, 0o600, renameio.WithTempDir(dir)); err != nil {
			return "", err
		}
	}
	return c.Name, nil
}

// describe returns nil for what does not exist.
func (r *Runtime) describe(kind runtimes.Kind, name string) (c *runtimes.Container, err error) {
	data, err := os.ReadFile(r.path(kind, name, descriptionFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &c)
	}
	return c, err
}

// guest returns the id of a container's guest, or 0 if it is not running.
func (r *Runtime) guest(name string) int {
	text, _ := os.ReadFile(r.path(runtimes.Containers, name, pidFile)) // none: never started
	if pid, err := strconv.Atoi(string(text)); err == nil && procs.HasVariable(pid, r.family(name)) {
		return pid
	}
	return 0
}

func (r *Runtime) processes(name string) []int { return procs.Family(r.guest(name), r.family(name)) }

// Start implements [runtimes.Runtime].
func (r *Runtime) Start(ctx context.Context, container runtimes.Container) error {
	name := container.Name
	r.starting.Lock()
	defer r.starting.Unlock()
	c, err := r.describe(runtimes.Containers, name)
	if c == nil {
		return cmp.Or(err, sandbox.CodeFailed.Errorf("the sandbox's container is gone"))
	}
	if r.guest(name) != 0 {
		return nil
	}
	binary, err := r.FindGuest(ctx)
	if err != nil {
		return err
	}
	if err := r.Stop(ctx, name); err != nil { // a guest that died leaves its children
		return err
	}
	dir := r.path(runtimes.Containers, name)
	cmd := exec.CommandContext(context.WithoutCancel(ctx), binary, "serve",
		"--workspace", r.path(runtimes.Volumes, c.Workspace, "data"), "--state", r.path(runtimes.Volumes, c.State, "data"),
		"--run", filepath.Join(dir, "run"), "--socket", socketFile, "--marker", c.Workspace, "--family", r.family(name))
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(dir, "data"), r.family(name)}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	// Its environment shows in /proc a moment after it has started.
	for deadline := time.Now().Add(time.Second); !procs.HasVariable(cmd.Process.Pid, r.family(name)) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	return os.WriteFile(filepath.Join(dir, pidFile), strconv.AppendInt(nil, int64(cmd.Process.Pid), 10), 0o600)
}

// Pause implements [runtimes.Runtime].
func (r *Runtime) Pause(_ context.Context, name string) error {
	if r.guest(name) == 0 {
		return sandbox.CodeFailed.Errorf("the sandbox's container has stopped")
	}
	if err := os.WriteFile(r.path(runtimes.Containers, name, pausedFile), nil, 0o600); err != nil {
		return err
	}
	var frozen []int // a process may fork before the signal reaches it
	for found := r.processes(name); !slices.Equal(found, frozen); found = r.processes(name) {
		procs.Signal(found, syscall.SIGSTOP)
		frozen = found
	}
	return nil
}

// Thaw implements [runtimes.Runtime].
func (r *Runtime) Thaw(_ context.Context, name string) error {
	marker := r.path(runtimes.Containers, name, pausedFile)
	if _, err := os.Stat(marker); err != nil {
		return nil //nolint:nilerr // it is not paused
	}
	procs.Signal(r.processes(name), syscall.SIGCONT)
	return os.RemoveAll(marker)
}

// Stop implements [runtimes.Runtime].
func (r *Runtime) Stop(_ context.Context, name string) error {
	if name == "" {
		return nil
	}
	if !procs.End(func() []int { return r.processes(name) }, 2*time.Second) {
		return errors.New("some of the sandbox's processes cannot be ended")
	}
	dir := r.path(runtimes.Containers, name)
	return errors.Join(os.RemoveAll(filepath.Join(dir, pausedFile)), os.RemoveAll(filepath.Join(dir, "run")))
}

// Inspect implements [runtimes.Runtime].
func (r *Runtime) Inspect(_ context.Context, kind runtimes.Kind, name string) (sandbox.State, error) {
	if c, err := r.describe(kind, name); c == nil {
		return "", err
	}
	if kind != runtimes.Containers || r.guest(name) == 0 {
		return sandbox.Stopped, nil
	}
	if _, err := os.Stat(r.path(kind, name, pausedFile)); err == nil {
		return sandbox.Paused, nil
	}
	return sandbox.Running, nil
}

// Remove implements [runtimes.Runtime].
func (r *Runtime) Remove(ctx context.Context, kind runtimes.Kind, name string) error {
	if name == "" {
		return nil
	}
	root, err := os.OpenRoot(r.path(kind))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	if kind == runtimes.Containers {
		if err := r.Stop(ctx, name); err != nil {
			return err
		}
	}
	if kind == runtimes.Volumes && r.inUse(name) {
		return fmt.Errorf("the volume %s is in use", name)
	}
	return checkpoint.RemoveAll(root, name)
}

func (r *Runtime) inUse(volume string) bool {
	entries, _ := os.ReadDir(r.path(runtimes.Containers)) // none yet
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		c, _ := r.describe(runtimes.Containers, entry.Name()) // one that cannot be read cannot start
		return c != nil && (c.Workspace == volume || c.State == volume)
	})
}

// List implements [runtimes.Runtime].
func (r *Runtime) List(ctx context.Context, kind runtimes.Kind) (resources []runtimes.Resource, err error) {
	entries, _ := os.ReadDir(r.path(kind)) // none yet
	for _, entry := range entries {
		c, describeErr := r.describe(kind, entry.Name())
		state, inspectErr := r.Inspect(ctx, kind, entry.Name())
		if err = cmp.Or(err, describeErr, inspectErr); c != nil && state != "" {
			resources = append(resources, runtimes.Resource{Name: entry.Name(), SandboxID: c.SandboxID, State: state})
		}
	}
	return resources, err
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
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		if state, err := r.Inspect(ctx, runtimes.Containers, name); state != sandbox.Running {
			return nil, cmp.Or(err, errors.New("the container is not running"))
		}
		if conn, err := (&net.Dialer{}).DialContext(ctx, "unix", address); err == nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}

// Snapshot implements [runtimes.Runtime].
func (r *Runtime) Snapshot(context.Context, string, string, string) error {
	return errors.ErrUnsupported
}

// Release implements [runtimes.Runtime]. Sandboxes share nothing.
func (r *Runtime) Release(context.Context) error { return nil }
