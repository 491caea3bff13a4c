package api

import (
	"errors"

	"github.com/respawn/respawn/sandbox"
)

// RevokedToken is the answer to the removal of a token.
type RevokedToken struct {
	Name string `json:"name"`
}

// forbiddenError has the code of a wrong token, which released clients know, and another HTTP status.
type forbiddenError struct{ error }

func (e forbiddenError) Unwrap() error { return e.error }

// Forbidden returns the error for a token that is good, and may not do what it asks.
func Forbidden(reason string) error { return forbiddenError{sandbox.CodeDenied.Errorf("%s", reason)} }

// FailureOf returns the body of a response that failed with an error.
func FailureOf(err error) Failure {
	_, isForbidden := errors.AsType[forbiddenError](err)
	return Failure{Cause: sandbox.Public(err), isForbidden: isForbidden}
}
