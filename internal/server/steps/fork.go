package steps

import (
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
)

// The activities that make one conversation from another.
var (
	// LoadSource reads the thread that a conversation is made from. With none named, that is the main
	// one or, if that has been removed, the one used last.
	LoadSource = Activity[SourceInput, ForkSource]{"LoadSource"}
	// WriteFork stores a fork's turns and returns its record, which it leaves to be saved. The turns
	// before the first that was changed keep their session blobs, and are shared if the sandbox is.
	WriteFork = Activity[ForkInput, records.Conversation]{"WriteFork"}
	// CopyWorkspace gives a new sandbox its source's uploaded files, and the checkpoint of the turn
	// that it is forked at. At turn 0 that is the newest.
	CopyWorkspace = Action[ForkInput]{"CopyWorkspace"}
	// WriteSummary has a fork of the agent write a summary, and returns the upload that holds it.
	WriteSummary = Activity[SummaryInput, string]{"WriteSummary"}
)

// SourceInput names a thread, and who asks for it.
type SourceInput struct {
	wire.Origin
	By records.Owner `json:"by,omitzero"`
}

// ForkSource is the thread that a fork is made from, and the last of its turns that the fork takes.
type ForkSource struct {
	Thread
	At int `json:"at"`
}

// ForkInput is a source, and a conversation with no turns yet in the sandbox that gets the fork.
type ForkInput struct {
	Origin wire.Origin   `json:"origin"`
	Source ForkSource    `json:"source"`
	Target Thread        `json:"target"`
	By     records.Owner `json:"by,omitzero"`
}

// SummaryInput is a source, and the id of the throwaway fork that summarizes it.
type SummaryInput struct {
	Source ForkSource `json:"source"`
	ID     string     `json:"id"`
}
