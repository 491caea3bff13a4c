package steps

import (
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// The activities on records.
var (
	// RecordsOutcomes reports whether the namespace has the search attribute for an operation's outcome.
	// Setting one that it lacks would stop the workflow.
	RecordsOutcomes = Activity[struct{}, bool]{"RecordsOutcomes"}
	// Load reads the records that a request acts on.
	Load = Activity[wire.Request, LoadResult]{"Load"}
	// Save writes records.
	Save = Action[Writes]{"Save"}
	// Commit is the write that ends a saga.
	Commit = Action[Writes]{"Commit"}
	// AdoptFiles copies a spec's uploads under the sandbox's prefix.
	AdoptFiles = Action[AdoptInput]{"AdoptFiles"}
	// Erase removes all that the bucket has of a sandbox.
	Erase = Action[EraseInput]{"Erase"}
	// Glance reads a sandbox for its entity.
	Glance = Activity[string, EntityState]{"Glance"}
)

// LoadResult is what the bucket says of a request's sandbox.
type LoadResult struct {
	// Record and Conversation are nil for what does not exist.
	Record       *records.Sandbox      `json:"record,omitempty"`
	Conversation *records.Conversation `json:"conversation,omitempty"`
	// Conversations counts them, for the removal of one.
	Conversations int `json:"conversations,omitempty"`
	// Receipt is set if the request has been run.
	Receipt *wire.Result `json:"receipt,omitempty"`
	// Busy says that a workflow whose entity was terminated is still at work here.
	Busy            bool          `json:"busy,omitempty"`
	HostLost        bool          `json:"host_lost,omitempty"`
	CheckpointEvery time.Duration `json:"checkpoint_every"`
	// RecordsOutcomes is what [Activities.RecordsOutcomes] returns.
	RecordsOutcomes bool `json:"records_outcomes,omitempty"`
}

// Writes is records of one sandbox, which are written in this order.
type Writes struct {
	SandboxID    string                `json:"sandbox_id"`
	Turn         *records.Turn         `json:"turn,omitempty"`
	Conversation *records.Conversation `json:"conversation,omitempty"`
	Record       *records.Sandbox      `json:"record,omitempty"`
	// Receipt is for the request with the id Request.
	Request string                        `json:"request,omitempty"`
	Receipt *records.Receipt[wire.Result] `json:"receipt,omitempty"`
}

// AdoptInput names uploads that become a sandbox's own files.
type AdoptInput struct {
	SandboxID string          `json:"sandbox_id"`
	Name      string          `json:"name"`
	Uploads   sandbox.Uploads `json:"uploads"`
}

// EraseInput is a sandbox to forget, and the time up to which uploads under its name are its own.
type EraseInput struct {
	Record records.Sandbox `json:"record"`
	Before time.Time       `json:"before"`
}

// TimerState is what an entity sets its timers from.
type TimerState struct {
	State           sandbox.State `json:"state"`
	ActiveAt        time.Time     `json:"active_at"`
	Idle            sandbox.Idle  `json:"idle"`
	CheckpointEvery time.Duration `json:"checkpoint_every"`
}

// EntityState is a watch, and what workflows that were cut short left unfinished.
type EntityState struct {
	TimerState
	Intent bool `json:"intent,omitempty"`
	// Sent names the conversations that have a turn under way.
	Sent []string `json:"sent,omitempty"`
}
