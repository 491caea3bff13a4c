package pod

import (
	"errors"
	"syscall"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// lockWait is longer than the kubelet takes to end a pod that was deleted by force.
const lockWait = 10 * time.Second

// lockWorkspace keeps any other pod of this node off the workspace, until this process ends. A pod that is deleted by
// force leaves the API at once, and writes on for some seconds.
func lockWorkspace() error {
	workspace, err := syscall.Open(sandbox.WorkspaceDir, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(lockWait)
	// Any other error is that of a file system with no such locks.
	for errors.Is(syscall.Flock(workspace, syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if time.Now().After(deadline) {
			return errors.Join(errors.New("another pod still has the workspace"), syscall.Close(workspace))
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil
}
