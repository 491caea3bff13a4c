package sandbox

// TrialKind is the command that began a [Trial].
type TrialKind string

// The kinds of trial.
const (
	TrialTry    TrialKind = "try"
	TrialBisect TrialKind = "bisect"
	TrialRun    TrialKind = "run"
)

// Trial names a request that works in sandboxes which it makes for itself.
type Trial struct {
	Kind TrialKind `json:"kind"`
	// Sandbox is the one that the request was for. A run's is the one that it makes.
	Sandbox   string `json:"sandbox"`
	RequestID string `json:"request_id"`
}

// CheckResult is how a check ended. A check is a command that judges a sandbox's files by its exit code.
type CheckResult struct {
	// ExitCode is [TimedOutExitCode] for a check that was ended for taking too long.
	ExitCode int  `json:"exit_code"`
	TimedOut bool `json:"timed_out,omitempty"`
	// Output is the end of both streams, masked, within [MaxCheckOutputBytes].
	Output string `json:"output"`
}

// TimedOutExitCode is the one that the command timeout uses.
const TimedOutExitCode = 124

// AttemptStage is how far an [Attempt] has come.
type AttemptStage string

// The stages of an attempt.
const (
	AttemptStarting AttemptStage = "starting"
	AttemptWaiting  AttemptStage = "waiting" // no host has room for it
	AttemptWorking  AttemptStage = "working"
	AttemptChecking AttemptStage = "checking"
	AttemptPassed   AttemptStage = "passed"
	AttemptFailed   AttemptStage = "failed"
)

// Attempt is one agent's work on a prompt, in a sandbox of its own.
type Attempt struct {
	Sandbox string       `json:"sandbox"`
	Agent   string       `json:"agent"`
	Model   string       `json:"model"`
	Stage   AttemptStage `json:"stage"`
	// Passed says that its last turn ended well, and that the check, if there is one, then exited 0.
	Passed bool `json:"passed"`
	// CheckExitCode and CheckOutput are those of the check of its last turn. The code is nil if that had none.
	CheckExitCode *int   `json:"check_exit_code"`
	CheckOutput   string `json:"check_output"`
	Work
	// Error says why it has not passed.
	Error string `json:"error_message,omitempty"`
}

// Work sums up an attempt's own turns.
type Work struct {
	Turns int `json:"turns"`
	// FilesChanged is nil if they were not counted. What only setup or a check has changed does not count.
	FilesChanged *int  `json:"files_changed"`
	Insertions   int   `json:"insertions"`
	Deletions    int   `json:"deletions"`
	Usage        Usage `json:"usage"`
	// Preview is the start of the agent's last message, on one line.
	Preview string `json:"preview"`
}

// Verdict is what a bisect makes of a command's exit code.
type Verdict string

// The verdicts, as those of git bisect run.
const (
	Good    Verdict = "good"
	Bad     Verdict = "bad"
	Skipped Verdict = "skipped"
)

// Probe is one run of a bisect's command, on the files as they were after a turn. Turn 0 is the start of the first.
type Probe struct {
	Turn    int     `json:"turn"`
	Verdict Verdict `json:"verdict"`
	// ExitCode is nil if the command did not run, because setup failed.
	ExitCode *int `json:"exit_code"`
}

// Bisection is what a bisect found.
type Bisection struct {
	// FirstBadTurn is nil if no one turn can be named.
	FirstBadTurn *int `json:"first_bad_turn"`
	// Suspects is set if the first bad turn is one of several, which could not be told apart.
	Suspects *Range `json:"suspects,omitempty"`
	// Runs is the number of Probes, which are in the order in which they ran.
	Runs   int     `json:"runs"`
	Probes []Probe `json:"probes"`
	// CheckOutput is that of the earliest turn that is bad.
	CheckOutput string `json:"check_output"`

	// Prompt and Files are those of the first bad turn, and Rewind is the command that takes it back, unless the
	// sandbox is archived.
	Prompt string     `json:"prompt"`
	Files  []FileStat `json:"files"`
	Rewind string     `json:"rewind"`
}
