package steps

import "github.com/respawn/respawn/internal/server/records"

// The activities on agents' sessions.
var (
	// RestoreSession puts the session blob of the conversation used last in its agent's state folder.
	RestoreSession = Activity[records.Sandbox, SessionRestore]{"RestoreSession"}
	// LoadSession starts the agent of the conversation used last: on its own session if that can be
	// loaded, and otherwise on a new one, which the next prompt bootstraps.
	LoadSession = Activity[LoadSessionInput, records.LoadedAgent]{"LoadSession"}
	// ForgetSession ends the agent of the conversation with an id and removes its state folder, if
	// the sandbox is running. Otherwise the folder goes with its volume.
	ForgetSession = Action[ItemInput]{"ForgetSession"}
)

// LoadSessionInput is a sandbox, and what came of restoring a session blob there.
type LoadSessionInput struct {
	Record  records.Sandbox `json:"record"`
	Seeding SessionRestore  `json:"seeding,omitzero"`
}

// AttachedAgent is a conversation's running agent.
type AttachedAgent struct {
	records.LoadedAgent
	// KnownTurns is how many of the conversation's first turns the agent need not be told again.
	KnownTurns int `json:"knows"`
	// OwnTurn says that a turn which the agent began must be recorded before the next prompt.
	OwnTurn bool `json:"own_turn,omitempty"`
	// Notice tells of the jobs that went with an earlier process of the agent.
	Notice string `json:"notice,omitempty"`
}

// SessionRestore is the outcome of restoring a session blob.
type SessionRestore struct {
	// Tried says that there is no use in restoring the blob again.
	Tried bool `json:"tried,omitempty"`
	// Obstacle says why there is no session to load.
	Obstacle string `json:"obstacle,omitempty"`
}
