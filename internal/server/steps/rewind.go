package steps

import (
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// PlanRewind works out what a rewind does. If the checkpoint to go back to was thinned, it writes its record again.
var PlanRewind = Activity[RewindInput, RewindPlan]{"PlanRewind"}

// RewindInput is a conversation by its name, and the last turn that stays. With none, that is the one before the last.
type RewindInput struct {
	Record       records.Sandbox `json:"record"`
	Conversation string          `json:"conversation"`
	To           *int            `json:"to,omitempty"`
	KeepFiles    bool            `json:"keep_files,omitempty"`
}

// RewindPlan is a plan, and the conversation as it was read for it.
type RewindPlan struct {
	sandbox.RewindPlan
	Conversation records.Conversation `json:"conversation"`
	// Checkpoint is the id of the one to go back to.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Generation is the one in which the last turn that stays ran, or 0 if that is not known.
	Generation int `json:"generation,omitempty"`
	// Newest is the sandbox's newest checkpoint.
	Newest sandbox.Checkpoint `json:"newest,omitzero"`
}
