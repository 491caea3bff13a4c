package wire

import (
	"encoding/json"
	"errors"

	"go.temporal.io/sdk/temporal"

	"github.com/respawn/respawn/sandbox"
)

// Final returns err as a failure that Temporal does not retry, and [Cause] can read.
func Final(err error) error {
	failure := sandbox.AsError(err)
	options := temporal.ApplicationErrorOptions{NonRetryable: true, Details: []any{*failure}}
	return temporal.NewApplicationErrorWithOptions(failure.Message, string(failure.Code), options)
}

// Cause returns what is behind the failure of an activity, a workflow or an update.
func Cause(err error) *sandbox.Error {
	if own, ok := errors.AsType[*sandbox.Error](err); ok {
		return &sandbox.Error{Code: own.Code, Message: err.Error(), Step: own.Step, Compensated: own.Compensated}
	}
	if canceled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		if failure, found := failureInDetails(canceled.Details); found {
			return &failure
		}
		return &sandbox.Error{Code: sandbox.CodeCancelled, Message: "it was cancelled"}
	}
	if application, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		if failure, found := failureInDetails(application.Details); found {
			return &failure
		}
		return &sandbox.Error{Code: sandbox.CodeFailed, Message: application.Message()}
	}
	switch {
	case temporal.IsTerminatedError(err):
		return &sandbox.Error{Code: sandbox.CodeFailed, Message: "its workflow was terminated; respawn repairs the sandbox"}
	case temporal.IsTimeoutError(err):
		return &sandbox.Error{Code: sandbox.CodeFailed, Message: "it timed out"}
	}
	return sandbox.AsError(err)
}

// failureInDetails returns the failure that respawn put in an error's details, if any. The SDK's own
// details may be of any type, and reading those as another would panic, so they go through JSON.
func failureInDetails(readDetails func(...any) error) (sandbox.Error, bool) {
	var value any
	if err := readDetails(&value); err != nil {
		return sandbox.Error{}, false
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return sandbox.Error{}, false
	}
	var failure sandbox.Error
	if err := json.Unmarshal(encoded, &failure); err != nil || failure.Code == "" {
		return sandbox.Error{}, false
	}
	return failure, true
}
