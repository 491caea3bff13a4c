package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/guest/procs"
)

// A guest, or the gateway, runs in a folder that has its process id and its socket.

// dialTimeout is how long a program that has started gets to listen on its socket.
const dialTimeout = 10 * time.Second

var errNotRunning = errors.New("the container is not running")

// familyVariable returns the entry in the environment by which the processes of a folder are known.
func familyVariable(dir string) string { return "RESPAWN_CONTAINER=" + dir }

// launch gives a program a session of its own, so that it outlives the worker.
func launch(cmd *exec.Cmd, dir string) error {
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, familyVariable(dir))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	pid := cmd.Process.Pid
	awaitVariable(pid, familyVariable(dir))
	return os.WriteFile(filepath.Join(dir, pidFile), []byte(strconv.Itoa(pid)), 0o600)
}

// awaitVariable waits for a new process's environment, which shows in /proc a moment after it has started.
func awaitVariable(pid int, variable string) {
	deadline := time.Now().Add(time.Second)
	for !procs.HasVariable(pid, variable) && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

// pidIn returns the process id of a folder's program, or 0 if it is not running.
func pidIn(dir string) int {
	// One that was never started has no such file, and so no number.
	text, _ := os.ReadFile(filepath.Join(dir, pidFile))
	pid, err := strconv.Atoi(string(text))
	// Another process may have been given the id since.
	if err != nil || !procs.HasVariable(pid, familyVariable(dir)) {
		return 0
	}
	return pid
}

func dialIn(ctx context.Context, dir string) (io.ReadWriteCloser, error) {
	opened, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	// The folder's own path may be longer than a socket's address can be.
	address := fmt.Sprintf("/proc/self/fd/%d/%s", opened.Fd(), socketFile)

	var dialer net.Dialer
	deadline := time.Now().Add(dialTimeout)
	for pidIn(dir) != 0 {
		conn, err := dialer.DialContext(ctx, "unix", address)
		if err == nil || time.Now().After(deadline) {
			return conn, err
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil, errNotRunning
}
