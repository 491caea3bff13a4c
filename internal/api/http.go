package api

import (
	"net/http"

	"github.com/respawn/respawn/sandbox"
)

// Prefix starts the path of every route of the HTTP API.
const Prefix = "/api/v1"

// Info tells a client how to reach the worker's Temporal.
type Info struct {
	Version           string `json:"version"`
	Host              string `json:"host"`
	TemporalAddress   string `json:"temporal_address"`
	TemporalNamespace string `json:"temporal_namespace"`
	TemporalUI        string `json:"temporal_ui"`
}

// UploadKind says how an upload is checked.
type UploadKind string

// The kinds of upload.
const (
	UploadPrompt UploadKind = "prompt" // text, which is masked
	UploadThread UploadKind = "thread" // an edited thread, which is masked and parsed
	UploadFile   UploadKind = "file"   // a script or a tar, stored as it is
)

// Uploaded names an upload.
type Uploaded struct {
	Checksum string `json:"checksum"`
	Preview  string `json:"preview,omitempty"`
}

// Destination says what text is for, which tells a worker whose secrets to mask in it. Every field is optional.
type Destination struct {
	Conversation string        `json:"conversation,omitempty" doc:"The conversation that the text is for"`
	From         string        `json:"from,omitempty" doc:"The sandbox that the conversation is forked from"`
	Spec         *sandbox.Spec `json:"spec,omitempty" doc:"The spec of a sandbox that is about to be made"`
}

// MaskInput is text that goes into a request itself, and not into an upload.
type MaskInput struct {
	Text string `json:"text"`
	Destination
}

// MaskResult is text with its secrets masked.
type MaskResult struct {
	Text string `json:"text"`
}

// Failure is the body of a response, or the output of a command, that failed.
type Failure struct {
	Cause *sandbox.Error `json:"error"`
}

func (f Failure) Error() string { return f.Cause.Message }

// GetStatus returns the HTTP status for the failure's code.
func (f Failure) GetStatus() int {
	if status, known := map[sandbox.Code]int{
		sandbox.CodeInvalid: http.StatusBadRequest, sandbox.CodeDenied: http.StatusUnauthorized, sandbox.CodeNotFound: http.StatusNotFound,
		sandbox.CodeConflict: http.StatusConflict, sandbox.CodeCancelled: http.StatusConflict, sandbox.CodeCapacity: http.StatusTooManyRequests,
		sandbox.CodeUnavailable: http.StatusServiceUnavailable,
	}[f.Cause.Code]; known {
		return status
	}
	return http.StatusInternalServerError
}
