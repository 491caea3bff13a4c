// Package workflows is respawn's deterministic code: the entity that orders each sandbox's
// requests, and a workflow for each operation.
//
// Programs start these by name, through package starter. Workflows in flight must replay on new
// code, so a change to the steps of one needs [workflow.GetVersion].
package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
)

// Outcome is an operation's result, and what its entity is to do next.
type Outcome struct {
	wire.Result
	Watch *steps.TimerState `json:"watch,omitempty"`
	// Purge is what the operation set aside, to be removed after the answer.
	Purge *records.Placement `json:"purge,omitempty"`
}

type operationByName struct {
	op  wire.Op
	run func(workflow.Context, wire.Input) (Outcome, error)
}

// operations are the workflows that an entity runs.
var operations = []operationByName{
	{wire.Create, Create}, {wire.Set, Set}, {wire.Pause, Pause}, {wire.Stop, Stop}, {wire.Resume, RecycleResume},
	{wire.Restart, Restart}, {wire.Reset, Reset}, {wire.Recycle, Recycle}, {wire.Archive, Archive}, {wire.Remove, Remove},
	{wire.Checkpoint, Checkpoint}, {wire.Restore, Restore}, {wire.Turn, Turn}, {wire.Steer, Steer}, {wire.Cancel, Cancel},
	{wire.New, NewConversation}, {wire.Fork, Fork}, {wire.Summarize, Summarize}, {wire.RemoveConversation, RemoveConversation},
	{wire.Repair, Repair}, {wire.RepairTurn, RepairTurn}, {wire.Tidy, Tidy}, {wire.Abort, Abort}, {wire.AgentTurn, AgentTurn},
}

// Register adds every workflow to a worker or a replayer.
func Register(registry interface{ RegisterWorkflow(w any) }) {
	for _, operation := range operations {
		registry.RegisterWorkflow(operation.run)
	}
	registry.RegisterWorkflow(Sandbox)
	registry.RegisterWorkflow(Purge)
	registry.RegisterWorkflow(Drain)
	registry.RegisterWorkflow(Sweep)
}
