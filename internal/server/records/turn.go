package records

import (
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/sandbox"
)

// SentTurn is written before a prompt is sent, so that it is never sent twice.
type SentTurn struct {
	Request string `json:"request"`
	Digest  string `json:"digest"`
	// By is as in [sandbox.Turn].
	By string `json:"by,omitempty"`
	// Prompt is the checksum of the upload that holds the prompt.
	Prompt    string              `json:"prompt"`
	Title     string              `json:"title"`
	Loaded    LoadedAgent         `json:"loaded"`
	Before    checkpoint.Snapshot `json:"before,omitempty"`
	StartedAt time.Time           `json:"started_at"`
	// Files is the checksum of the upload that holds the prompt's files, if it has any.
	Files string `json:"files,omitempty"`
	// Origin is set for a turn that no prompt began. Such a turn has no Prompt, and nothing is sent.
	Origin sandbox.Origin `json:"origin,omitempty"`
}

// Turn is the record of a turn. Its events are in the transcript that it names.
type Turn struct {
	sandbox.Turn
	Transcript string `json:"transcript"`
	// Session is the newest blob that knows nothing after this turn.
	Session SessionBlob `json:"session,omitzero"`
	// Preview and FilesChanged are as in [sandbox.LastTurn].
	Preview      string `json:"preview,omitempty"`
	FilesChanged *int   `json:"files_changed,omitempty"`
	// Spent is the usage of this turn and all before it, so that a fork at this turn need read no other.
	Spent Spending `json:"spent,omitempty"`
}
