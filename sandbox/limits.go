package sandbox

// Limits. Past one, respawn refuses at once and names it.
const (
	MaxPromptBytes     = 1 << 20
	MaxSpecBytes       = 64 << 10
	MaxACPMessageBytes = 64 << 20
	MaxTurnBytes       = 128 << 20 // all that an agent says in one turn
	MaxSessionBytes    = 1 << 30
	MaxSessionFiles    = 100_000
	MaxWorkspaceBytes  = 20 << 30
	MaxWorkspaceFiles  = 2_000_000
	MaxWaitingRequests = 100
)
