package wire

import (
	"github.com/respawn/respawn/sandbox"
)

// Admission is an entity's answer to a request.
type Admission struct {
	// Queued says that the request waits behind others, so that it has no workflow yet.
	Queued bool `json:"queued,omitempty"`
}

// Agenda is what an entity is doing, and will do.
type Agenda struct {
	// Operation is the lifecycle operation that is running, if any.
	Operation *sandbox.Queued   `json:"operation,omitempty"`
	Queue     []sandbox.Queued  `json:"queue,omitempty"`
	NextIdle  *sandbox.NextIdle `json:"next_idle,omitempty"`
}

// Ending is how an operation ended, for an operator to filter by.
type Ending string

// The endings.
const (
	Done        Ending = "done"
	Failed      Ending = "failed"      // with nothing to undo, or with a turn on record
	Compensated Ending = "compensated" // it failed, and was undone
	UndoFailed  Ending = "undo-failed"
	Cancelled   Ending = "cancelled"
	Declined    Ending = "declined" // the sandbox was not idle
)
