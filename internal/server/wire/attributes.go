package wire

import (
	"go.temporal.io/sdk/temporal"
)

// SandboxKey is the search attribute of every workflow that belongs to a sandbox.
var SandboxKey = temporal.NewSearchAttributeKeyKeyword(SandboxAttribute)

// OutcomeKey is the search attribute that says how an operation ended.
var OutcomeKey = temporal.NewSearchAttributeKeyKeyword(OutcomeAttribute)

// Ending is how an operation ended, for an operator to filter by. It is the value of [OutcomeKey].
type Ending string

// The endings.
const (
	Done        Ending = "done"
	Failed      Ending = "failed"      // It failed with nothing to undo, or its turn is recorded and ended badly.
	Compensated Ending = "compensated" // It failed, and was undone.
	UndoFailed  Ending = "undo-failed" // It failed, and so did an undo.
	Cancelled   Ending = "cancelled"
	Declined    Ending = "declined" // An idle timer proposed it, and the sandbox was not idle.
)
