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
	// Commit is [Save] under another name, for a saga's last write, whether it has succeeded or been undone.
	Commit = Action[Writes]{"Commit"}
	// AdoptFiles copies a spec's uploads under the sandbox's prefix.
	AdoptFiles = Action[AdoptInput]{"AdoptFiles"}
	// Erase removes all that the bucket has of a sandbox.
	Erase = Action[EraseInput]{"Erase"}
	// ReadEntityState reads what a sandbox's entity needs to set its timers and to repair unfinished work.
	ReadEntityState = Activity[string, EntityState]{"Glance"}
	// CheckGrants refuses newest settings that a user's sandbox may not have.
	CheckGrants = Action[records.Sandbox]{"CheckGrants"}
	// ReadQuota returns how many sandboxes a user may have, and has besides a new one.
	ReadQuota = Activity[QuotaInput, Quota]{"ReadQuota"}
)

// LoadResult is what the bucket says of a request's sandbox.
type LoadResult struct {
	// Record and Conversation are nil for what does not exist.
	Record       *records.Sandbox      `json:"record,omitempty"`
	Conversation *records.Conversation `json:"conversation,omitempty"`
	// Conversations is how many were read. For a conversation's removal, that is all of the sandbox's.
	Conversations int `json:"conversations,omitempty"`
	// Receipt is the result that the request had, if it has been run before.
	Receipt *wire.Result `json:"receipt,omitempty"`
	// Anothers says that the request is part of a trial, and that a sandbox which is not that trial's has the name.
	Anothers bool `json:"anothers,omitempty"`
	// Busy says that the workflow of an earlier request, whose entity was terminated, is still running.
	Busy bool `json:"busy,omitempty"`
	// HostLost says that the sandbox's host is lost.
	HostLost bool `json:"host_lost,omitempty"`
	// CheckpointEvery is the worker's time between periodic checkpoints.
	CheckpointEvery time.Duration `json:"checkpoint_every"`
	// RecordsOutcomes is what the activity [RecordsOutcomes] returns.
	RecordsOutcomes bool `json:"records_outcomes,omitempty"`
}

// Writes holds records of one sandbox. Those that are set are written in the order of the fields.
// A Turn needs the Conversation that it belongs to.
type Writes struct {
	SandboxID    string                `json:"sandbox_id"`
	Turn         *records.Turn         `json:"turn,omitempty"`
	Conversation *records.Conversation `json:"conversation,omitempty"`
	Record       *records.Sandbox      `json:"record,omitempty"`
	// Request is the id of the request that Receipt is for.
	Request string                        `json:"request,omitempty"`
	Receipt *records.Receipt[wire.Result] `json:"receipt,omitempty"`
}

// AdoptInput names uploads that become a sandbox's own files.
type AdoptInput struct {
	SandboxID string          `json:"sandbox_id"`
	Name      string          `json:"name"`
	Uploads   sandbox.Uploads `json:"uploads"`
}

// EraseInput is a sandbox to erase, and the time up to which uploads under its name are its own.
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

// EntityState is what an entity sets its timers from, and the work that the records show as unfinished.
type EntityState struct {
	TimerState
	Owner  records.Owner `json:"owner,omitzero"`
	MadeBy records.Trial `json:"made_by,omitzero"`
	// Intent says that an operation has begun and has not ended.
	Intent bool `json:"intent,omitempty"`
	// Sent names the conversations that have a turn under way.
	Sent []string `json:"sent,omitempty"`
}

// QuotaInput names a user, and the sandbox that it is about to have.
type QuotaInput struct {
	Owner     records.Owner `json:"owner"`
	SandboxID string        `json:"sandbox_id"`
}

// Quota is a user's limit on sandboxes. With no limit, Max is 0 and nothing is counted.
type Quota struct {
	Max  int `json:"max,omitempty"`
	Used int `json:"used,omitempty"`
}
