// Package workflows is the server's deterministic code: the entity that orders each sandbox's requests,
// and a workflow for each operation.
//
// An operation is a list of steps in a file of its own; restart.go is a good one to read first. The
// rest is what those lists are made of:
//
//   - operation*.go has what every operation shares, and step.go runs one activity.
//   - saga*.go has the steps and undos of the lifecycle operations, which are all or nothing.
//   - turn*.go takes a prompt to its record.
//   - trial*.go and attempt.go have what a try, a bisect and a run share, which are lists of requests.
//   - entity*.go has the queue and the timers of [Sandbox], which runs the operations as its children.
//
// Package dispatch starts these by name, which is that of the Go function. Workflows in flight must replay
// on new code, so a change to the steps of one, or to their labels, needs a guard; see version.go.
package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
)

// Outcome is an operation's result, and what its entity is to do next.
type Outcome struct {
	wire.Result
	// Watch is what the entity sets its timers from. Without it, the entity reads the record.
	Watch *steps.TimerState `json:"watch,omitempty"`
	// Purge is what the operation left unused, to be removed once its client has the answer.
	Purge *records.Placement `json:"purge,omitempty"`
}

type operationWorkflow struct {
	op  wire.Op
	run func(workflow.Context, wire.Input) (Outcome, error)
}

// operations are the workflows that an entity runs.
var operations = []operationWorkflow{
	{wire.Create, Create},
	{wire.Set, Set},
	{wire.Pause, Pause},
	{wire.Stop, Stop},
	{wire.Resume, RecycleResume},
	{wire.Restart, Restart},
	{wire.Reset, Reset},
	{wire.Recycle, Recycle},
	{wire.Archive, Archive},
	{wire.Remove, Remove},
	{wire.Checkpoint, Checkpoint},
	{wire.Restore, Restore},
	{wire.Sync, Sync},
	{wire.Turn, Turn},
	{wire.Steer, Steer},
	{wire.Cancel, Cancel},
	{wire.New, NewConversation},
	{wire.Fork, Fork},
	{wire.Rewind, Rewind},
	{wire.Import, Import},
	{wire.Summarize, Summarize},
	{wire.RemoveConversation, RemoveConversation},
	{wire.Repair, Repair},
	{wire.RepairTurn, RepairTurn},
	{wire.Tidy, Tidy},
	{wire.Abort, Abort},
	{wire.AgentTurn, AgentTurn},
	{wire.Attach, Attach},
	{wire.Adopt, Adopt},
	{wire.Check, Check},
}

func isEntityOperation(op wire.Op) bool {
	return slices.ContainsFunc(operations, func(known operationWorkflow) bool { return known.op == op })
}

// Register adds every workflow to a worker or a replayer.
func Register(registry interface{ RegisterWorkflow(w any) }) {
	for _, known := range operations {
		registry.RegisterWorkflow(known.run)
	}
	registry.RegisterWorkflow(Sandbox)
	registry.RegisterWorkflow(Purge)
	registry.RegisterWorkflow(InstallLock)
	registry.RegisterWorkflow(Drain)
	registry.RegisterWorkflow(Try)
	registry.RegisterWorkflow(Bisect)
	registry.RegisterWorkflow(Run)
	registry.RegisterWorkflow(Sweep)
}
