package api

import (
	"encoding/json"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// ProgressType is the content type of the answer to an operation that is followed: a [Progress] a line.
const ProgressType = "application/x-ndjson"

// KeepAliveEvery is the time between the empty lines, {}, by which a worker shows that it is still there.
const KeepAliveEvery = 500 * time.Millisecond

// DefaultPatience is how long a call waits for a Temporal or a worker that has gone away.
const DefaultPatience = 8 * time.Second

// Progress is news of a request. At most one of its fields is set.
type Progress struct {
	Admitted *Ticket           `json:"admitted,omitempty" doc:"The request is sure to run"`
	Started  *Ticket           `json:"started,omitempty" doc:"A request that was queued has begun"`
	Step     *StepNews         `json:"step,omitempty"`
	Attempts []sandbox.Attempt `json:"attempts,omitempty" doc:"Those of a try or a run, whenever they have changed"`
	End      *End              `json:"end,omitempty" doc:"The last line"`
}

// StepNews says that a step has begun, has a new detail, or has ended.
type StepNews struct {
	// WorkflowID is the request's own, or that of a request that it waits for.
	WorkflowID string `json:"workflow_id"`
	Seq        int64  `json:"seq,omitempty" doc:"Orders one workflow's beginnings and ends, the same in every answer"`
	Label      string `json:"label"`
	SetupRun   string `json:"setup_run,omitempty" doc:"The run of setup whose output the setup-log route has"`
	Turn       int    `json:"turn,omitempty" doc:"The turn whose events the events route has"`
	Detail     string `json:"detail,omitempty" doc:"How far the step has come, or why it is being tried again"`
	Ended      bool   `json:"ended,omitempty"`
	Failed     bool   `json:"failed,omitempty"`
}

// End is the outcome of a request.
type End struct {
	Answer json.RawMessage `json:"answer" doc:"What the route answers without follow; after a failure, what is known"`
	Error  *sandbox.Error  `json:"error,omitempty"`
}

// HowToRejoin is the advice for a user who had to stop waiting for a request.
func HowToRejoin(requestID string) string {
	return "The request may still run. To wait for it, repeat the command with --request-id " + requestID
}
