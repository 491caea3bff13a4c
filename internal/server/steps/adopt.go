package steps

import (
	"time"

	"github.com/respawn/respawn/internal/server/records"
)

// The activities of an adoption.
var (
	// PlanAdoption reads the original and the winner's files, and finds out whether the original has changed.
	PlanAdoption = Activity[AdoptionInput, AdoptionPlan]{"PlanAdoption"}
	// CopyAdoptedFiles gives a sandbox the winner's newest checkpoint, and those of its turns. The sandbox's own
	// newest checkpoint stays the newest.
	CopyAdoptedFiles = Action[AdoptedFilesInput]{"CopyAdoptedFiles"}
)

// AdoptionInput is the original by its name, and the winner.
type AdoptionInput struct {
	Record       records.Sandbox `json:"record"`
	Conversation string          `json:"conversation"`
	Winner       Thread          `json:"winner"`
}

// AdoptionPlan is the original as it was read, and what an adoption takes and removes.
type AdoptionPlan struct {
	Conversation records.Conversation `json:"conversation"`
	// KeptAs is a free name for the original.
	KeptAs string `json:"kept_as"`
	// Changed says how the original has changed since the try began, or is "".
	Changed string `json:"changed,omitempty"`
	// Checkpoint is the id of the winner's newest, and Newest that of the original's.
	Checkpoint string `json:"checkpoint"`
	Newest     string `json:"newest"`
	// Attempts has the names of the try's sandboxes.
	Attempts []string `json:"attempts"`
}

// AdoptedFilesInput is an adoption, and the id of the winner's checkpoint.
type AdoptedFilesInput struct {
	AdoptionInput
	Checkpoint string `json:"checkpoint"`
	// Inherited is how many of the winner's first turns are not its own.
	Inherited int `json:"inherited"`
	// At gives its id to a checkpoint that is written to stay the newest.
	At time.Time `json:"at"`
}
