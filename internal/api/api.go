// Package api has the types of a worker's HTTP API, and the little code that both of its ends need.
// The client and the server share it.
package api

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// Prefix starts the path of every route.
const Prefix = "/api/v1"

// ObservePath is the route, outside [Prefix], at which a worker tells another what its host has of some sandboxes.
const ObservePath = "/internal/look"

// SandboxPath is the start of a sandbox's routes, after [Prefix].
func SandboxPath(name string) string { return "/sandboxes/" + url.PathEscape(name) }

// Info describes a worker.
type Info struct {
	Version           string `json:"version"`
	Host              string `json:"host"`
	TemporalAddress   string `json:"temporal_address"`
	TemporalNamespace string `json:"temporal_namespace"`
	TemporalUI        string `json:"temporal_ui"`
	TemporalInProcess bool   `json:"temporal_in_process,omitempty" doc:"Temporal stops whenever this worker does"`
	Follows           bool   `json:"follows,omitempty" doc:"Operations take the parameter follow"`
	PromptFiles       bool   `json:"prompt_files,omitempty" doc:"A prompt takes files"`
}

// Failure is the body of a response, or the output of a command, that failed.
type Failure struct {
	Cause       *sandbox.Error `json:"error"`
	isForbidden bool
}

func (f Failure) Error() string { return f.Cause.Message }

// GetStatus returns the HTTP status for the failure's code.
func (f Failure) GetStatus() int {
	switch f.Cause.Code {
	case sandbox.CodeInvalid:
		return http.StatusBadRequest
	case sandbox.CodeDenied:
		if f.isForbidden {
			return http.StatusForbidden
		}
		return http.StatusUnauthorized
	case sandbox.CodeNotFound:
		return http.StatusNotFound
	case sandbox.CodeConflict, sandbox.CodeCancelled:
		return http.StatusConflict
	case sandbox.CodeCapacity:
		return http.StatusTooManyRequests
	case sandbox.CodeUnavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}

// ReadResponse returns the body of a response that succeeded, or else the worker's [sandbox.Error].
// An error without a code says that the response is not a worker's, as a proxy's own is not.
func ReadResponse(response *http.Response) (io.ReadCloser, error) {
	if response.StatusCode < http.StatusMultipleChoices {
		return guestapi.ReadStream(response), nil
	}
	defer response.Body.Close()
	var failure Failure
	if json.NewDecoder(response.Body).Decode(&failure) != nil || failure.Cause == nil {
		return nil, fmt.Errorf("it answered %s", response.Status)
	}
	return nil, failure.Cause
}
