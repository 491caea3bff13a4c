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

// Limits on the files of one prompt. They are low enough for the providers of all the built-in agents.
const (
	MaxPromptFiles         = 20
	MaxFileNameBytes       = 255
	MaxImageBytes          = 3840 << 10 // 5 MiB in base64
	MaxImagePixels         = 8000       // on either side
	MaxPromptImageBytes    = 12 << 20   // all its images
	MaxPromptTextFileBytes = 512 << 10  // all its text files, which also count towards MaxPromptBytes
)

// Limits on a try, a bisect and a run.
const (
	MaxAttempts          = 16
	MaxRetries           = 10
	MaxBisectRuns        = 100
	MaxCheckCommandBytes = 16 << 10
	MaxCheckOutputBytes  = 8 << 10 // Earlier output is dropped.
)
