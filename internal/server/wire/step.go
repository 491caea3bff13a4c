package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/respawn/respawn/sandbox"
)

// HeartbeatTimeout is how long Temporal waits for a sign of life from a step before it starts it again.
const HeartbeatTimeout = 10 * time.Second

// Step is an activity as a person sees it. It is written into the activity's id, so a client
// learns an operation's progress from its history alone.
type Step struct {
	Label string
	// SetupRun or Turn, if set, names output that can be followed while the step runs.
	SetupRun string
	Turn     int
}

// ActivityID returns the id of the step as a workflow's nth activity.
func (s Step) ActivityID(n int) string {
	switch {
	case s.SetupRun != "":
		return fmt.Sprintf("%d:%s:run=%s", n, s.Label, s.SetupRun)
	case s.Turn != 0:
		return fmt.Sprintf("%d:%s:turn=%d", n, s.Label, s.Turn)
	}
	return fmt.Sprintf("%d:%s", n, s.Label)
}

// ParseStep reverses [Step.ActivityID].
func ParseStep(activityID string) (step Step) {
	_, step.Label, _ = strings.Cut(activityID, ":")
	step.Label, step.SetupRun, _ = strings.Cut(step.Label, ":run=")
	label, turn, _ := strings.Cut(step.Label, ":turn=")
	step.Label = label
	step.Turn, _ = strconv.Atoi(turn) // none is 0
	return step
}

// Signals between an entity and its operations.
const (
	AskSignal    = "ask"
	AnswerSignal = "answer"
	// AbandonSignal ends an operation with no compensation, since its sandbox is being removed.
	AbandonSignal = "abandon"
)

// Favour is what an operation can ask of its entity.
type Favour string

// The favours.
const (
	// AwaitTurns is answered once no turn is under way.
	AwaitTurns Favour = "await-turns"
	// Wake is answered once the sandbox has been resumed. Meanwhile the turn does not count as under way.
	Wake Favour = "wake"
	// EndTurns cancels the turns that the request names, and is answered once they have ended.
	EndTurns Favour = "end-turns"
	// EndRequest cancels the request that an abort names, and is answered once that has ended.
	EndRequest Favour = "end-request"
	// EndAll abandons every other operation, and is answered once they have ended.
	EndAll Favour = "end-all"
)

// Ask is sent by the operation with the id Request.
type Ask struct {
	Request string `json:"request"`
	For     Favour `json:"for"`
	// Resume is the id to give the resume that a Wake starts.
	Resume string `json:"resume,omitempty"`
}

// Answer has the number of operations that were ended, and the outcome of the last one waited for.
type Answer struct {
	Ended   int            `json:"ended,omitempty"`
	Request sandbox.Queued `json:"request,omitzero"`
	Result  Result         `json:"result,omitzero"`
	Failure *sandbox.Error `json:"failure,omitempty"`
}

// Final returns err as a failure that Temporal does not retry, and [Cause] can read.
func Final(err error) error {
	failure := sandbox.AsError(err)
	return temporal.NewApplicationErrorWithOptions(failure.Message, string(failure.Code), temporal.ApplicationErrorOptions{
		NonRetryable: true, Details: []any{*failure},
	})
}

// Cause returns what is behind the failure of an activity, a workflow or an update.
func Cause(err error) *sandbox.Error {
	if own, ok := errors.AsType[*sandbox.Error](err); ok {
		return &sandbox.Error{Code: own.Code, Message: err.Error(), Step: own.Step, Compensated: own.Compensated}
	}
	var failure sandbox.Error
	if canceled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		if !readDetails(canceled.Details, &failure) {
			failure = sandbox.Error{Code: sandbox.CodeCancelled, Message: "it was cancelled"}
		}
		return &failure
	}
	if application, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		if !readDetails(application.Details, &failure) {
			failure = sandbox.Error{Code: sandbox.CodeFailed, Message: application.Message()}
		}
		return &failure
	}
	switch {
	case temporal.IsTerminatedError(err):
		return &sandbox.Error{Code: sandbox.CodeFailed, Message: "its workflow was terminated; respawn repairs the sandbox"}
	case temporal.IsTimeoutError(err):
		return &sandbox.Error{Code: sandbox.CodeFailed, Message: "it timed out"}
	}
	return sandbox.AsError(err)
}

// readDetails reports whether an error's details are a failure of ours. The SDK's own may be anything,
// and reading those as another type would panic.
func readDetails(details func(...any) error, failure *sandbox.Error) bool {
	var value any
	if details(&value) != nil {
		return false
	}
	encoded, err := json.Marshal(value)
	return err == nil && json.Unmarshal(encoded, failure) == nil && failure.Code != ""
}
