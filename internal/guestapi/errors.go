package guestapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"syscall"

	"github.com/respawn/respawn/sandbox"
)

// These are the codes of the errors that a worker acts on.
const (
	// CodeNotReady says that the guest is not set up, or admits nothing now. A resume mends that.
	CodeNotReady sandbox.Code = "not_ready"
	// CodeNeedsConfig asks the worker to send the agent's configuration with PutAgentConfig, and call again.
	CodeNeedsConfig sandbox.Code = "needs_config"
	// CodeAgentFailed says that the agent cannot start even on a new session.
	CodeAgentFailed sandbox.Code = "agent_failed"
)

// ErrStalled is the error of the calls to a guest that has stopped answering.
var ErrStalled = errors.New("the sandbox's guest has stopped answering")

// ErrUnknownCall is the answer of a guest that is older than the call.
var ErrUnknownCall = errors.New("the sandbox's guest is too old for this; respawn recycle gives it a new one")

// ErrDiskFull has a code, which makes it final, since no retry makes room.
var ErrDiskFull = sandbox.CodeFailed.Errorf(
	"the sandbox's disk is full: remove files with respawn exec, or make room on its host")

// IsDiskFull reports whether a write failed for lack of room.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// RetryableError is a guest's answer that a call failed, for a reason with no code. It may be worth another try.
type RetryableError string

func (r RetryableError) Error() string { return string(r) }

// formatError returns an error as the JSON that parseError reads.
func formatError(err error) string {
	failure := sandbox.Error{Code: sandbox.CodeOf(err), Message: fmt.Sprintf("%.2000s", err)}
	data, _ := json.Marshal(failure) // strings always encode
	return string(data)
}

// parseError returns a [sandbox.Error] for a failure with a code, and a [RetryableError] for one without.
func parseError(data []byte) error {
	var failure sandbox.Error
	if err := json.Unmarshal(data, &failure); err != nil {
		return RetryableError(fmt.Sprintf("the guest answered %.200q", data))
	}
	message := fmt.Sprintf("%.2000s", failure.Message) // a guest is not trusted to have kept it short
	if failure.Code == "" {
		return RetryableError(message)
	}
	return &sandbox.Error{Code: failure.Code, Message: message}
}
