package sandbox

import (
	"errors"
	"fmt"
)

// Code says what kind of failure an [Error] is.
type Code string

// The codes of an [Error].
const (
	CodeFailed      Code = "failed"
	CodeCancelled   Code = "cancelled"
	CodeInvalid     Code = "invalid"
	CodeNotFound    Code = "not_found"
	CodeConflict    Code = "conflict" // not allowed in this state
	CodeCapacity    Code = "capacity" // no room now; a new request may find some
	CodeUnavailable Code = "unavailable"
	CodeDenied      Code = "denied" // the token is missing or wrong, or its role may not do this
)

// Error is a failure that trying again at once will not mend.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Step is the step of the operation that failed, if one did.
	Step string `json:"step"`
	// Compensated says that the operation was undone and the sandbox is as it was before.
	Compensated bool `json:"compensated"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [Error] with this code.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the [Error] in err's chain, and "" if there is none.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// AsError returns err as an [Error], with [CodeFailed] if it has no code of its own.
func AsError(err error) *Error {
	result := Error{Code: CodeFailed}
	if e, ok := errors.AsType[*Error](err); ok {
		result = *e
	}
	result.Message = err.Error()
	return &result
}

// Public is [AsError] for an error that a user will see. A code that respawn uses only within itself
// becomes [CodeFailed].
func Public(err error) *Error {
	e := AsError(err)
	switch e.Code {
	case CodeCancelled, CodeInvalid, CodeNotFound, CodeConflict, CodeCapacity, CodeUnavailable, CodeDenied:
	default:
		e.Code = CodeFailed
	}
	return e
}
