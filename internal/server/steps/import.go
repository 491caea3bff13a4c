package steps

import "github.com/respawn/respawn/internal/server/records"

// WriteImport stores the turns and the session blob of an uploaded session, and returns the conversation's
// record, which it leaves to be saved.
var WriteImport = Activity[ImportInput, Imported]{"WriteImport"}

// ImportInput is an upload, and a conversation with no turns yet in the sandbox that gets it.
type ImportInput struct {
	Upload string        `json:"upload"`
	Target Thread        `json:"target"`
	By     records.Owner `json:"by,omitzero"`
}

// Imported is a conversation that was made from a session.
type Imported struct {
	Conversation records.Conversation `json:"conversation"`
	// Folder is where the session ran.
	Folder string `json:"folder"`
	// DamagedLines is how many of the session file's lines were left out.
	DamagedLines int `json:"damaged_lines,omitempty"`
}
