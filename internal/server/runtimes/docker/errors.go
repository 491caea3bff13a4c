package docker

import (
	"strings"

	"github.com/containerd/errdefs"

	"github.com/respawn/respawn/sandbox"
)

// finalIfRefused gives a code to the engine's refusal of a request that will never succeed.
func finalIfRefused(err error) error {
	if errdefs.IsInvalidArgument(err) || errdefs.IsNotFound(err) || errdefs.IsPermissionDenied(err) {
		return sandbox.CodeFailed.Errorf("Docker refused: %s", daemonMessage(err))
	}
	return err
}

func daemonMessage(err error) string {
	return strings.TrimPrefix(err.Error(), "Error response from daemon: ")
}

func ignoreMissing(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

func isFullDisk(err error) bool {
	return err != nil && strings.Contains(strings.ToLower(err.Error()), "no space left on device")
}

// explainFullDisk makes the error of a full disk final, and returns any other as it is.
func explainFullDisk(err error) error {
	if !isFullDisk(err) {
		return err
	}
	return sandbox.CodeFailed.Errorf("the Docker host's disk is full: free some space (see: docker system df): %s",
		daemonMessage(err))
}
