package guestapi

import (
	"time"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/sandbox"
)

// Status is the state of a guest.
type Status struct {
	// Ready says that setup has succeeded since the guest started and was last quiesced.
	Ready  bool `json:"ready"`
	Closed bool `json:"closed"`
	// IdleFor is the time since a turn, a command or a connection was live; 0 while one is.
	IdleFor time.Duration `json:"idle_for"`
	// WorkspaceIntact says that a clone or a restore has filled the workspace volume, to the end.
	WorkspaceIntact bool `json:"workspace_whole"`
	// Work grows while the guest packs or unpacks. It is 0 for a guest that does not count.
	Work int64 `json:"work,omitempty"`
	// LayerFormat is the newest that the guest unpacks.
	LayerFormat checkpoint.Format `json:"layer_format,omitempty"`
	// NewSystem says that this is a pod's first guest, and that it has not been quiesced. So the pod has nothing that an
	// earlier one of its name had outside the volumes.
	NewSystem bool `json:"new_system,omitempty"`
	// Notice is for the user. No guest sets it: the worker does, once it has configured one.
	Notice string `json:"notice,omitempty"`
}

// Quiesced has the commands of the agents' background jobs that were ended.
type Quiesced struct {
	Jobs []string `json:"jobs,omitempty"`
}

// Config is the environment of everything that the guest runs.
type Config struct {
	Env     map[string]string `json:"env"`
	Secrets map[string]string `json:"secrets"`
	Git     sandbox.Git       `json:"git"`
	// GitToken is given to git for the host of Repo alone.
	GitToken string `json:"git_token"`
	Repo     string `json:"repo"`
	// Gateway is set for a sandbox that is behind it. A container with one has a guest that knows of it.
	Gateway *Gateway `json:"gateway,omitempty"`
}

// CloneInput is a repository. With none of URL, Upload and Earlier, the project folder starts empty.
type CloneInput struct {
	URL    string `json:"url"`
	Upload bool   `json:"upload"`
	Branch string `json:"branch"`
	// Earlier is what another container has cloned. These layers follow, in the place of an upload.
	Earlier checkpoint.Snapshot `json:"earlier,omitempty"`
	Install InstallSpec         `json:"install,omitzero"`
	// BuiltOn is set if an Unpack has just given the workspace an install.
	BuiltOn BuiltOn `json:"built_on,omitzero"`
	// Timeout is how long git may go without progress.
	Timeout sandbox.Duration `json:"timeout,omitempty"`
}

// SetupInput is one run of setup. Script, if set, replaces the repository's own.
type SetupInput struct {
	ID      string           `json:"id"`
	Script  []byte           `json:"script"`
	Timeout sandbox.Duration `json:"timeout"`
	// Install, if set, is checked first. If it is stale, the run ends there. With Reinstall, any install is.
	Install   *InstallSpec `json:"install,omitempty"`
	Reinstall bool         `json:"reinstall,omitempty"`
}

// SetupResult is how a run of setup or of an install ended.
type SetupResult struct {
	// Failure is "" if the run succeeded or there was no script.
	Failure   string `json:"failure"`
	HasOutput bool   `json:"has_output"`
	// Tail is the end of the output.
	Tail string `json:"tail"`
	// Elapsed is how long the script ran.
	Elapsed time.Duration `json:"elapsed,omitempty"`
	// Install is what the check of [SetupInput.Install] found.
	Install InstallState `json:"install,omitempty"`
}

// MaxSetupOutput is how much of setup's output is kept.
const MaxSetupOutput = 16 << 20

// UnpackInput is a snapshot to restore. A whole workspace is left alone unless Overwrite is set.
type UnpackInput struct {
	Tree      Tree                `json:"tree"`
	Layers    checkpoint.Snapshot `json:"layers"`
	Session   Session             `json:"session,omitzero"`
	Overwrite bool                `json:"overwrite"`
	// BeforeClone leaves the workspace marked as not whole, for a Clone to complete.
	BeforeClone bool `json:"before_clone,omitempty"`
	// WithoutInstall says that the layers lay on an install which is not to be had.
	WithoutInstall bool `json:"without_install,omitempty"`
	// Durable has the files reach the disk before the workspace is marked as whole.
	Durable bool `json:"durable,omitempty"`
}

// Session is an agent's own session, and the last turn that it knows.
type Session struct {
	Agent string `json:"agent"`
	ID    string `json:"id"`
	Turn  int    `json:"turn"`
	// ClearedAt is the last turn that the user had the agent forget, as with /clear.
	ClearedAt int `json:"cleared_at,omitempty"`
}

// AgentInput says how to start a conversation's agent.
type AgentInput struct {
	Conversation string        `json:"conversation"`
	Launch       agents.Launch `json:"launch"`
	// Config is the checksum of the user's configuration for the agent, if there is one.
	Config  string           `json:"config"`
	Timeout sandbox.Duration `json:"timeout"`
	// Reason says why StartSession is starting afresh. Each Attachment repeats it until the session has a turn.
	Reason string `json:"reason"`
}

// Attachment is a running agent's session or, with no Session.ID, the Reason that there is none.
type Attachment struct {
	Session Session `json:"session"`
	CWD     string  `json:"cwd"`
	Reason  string  `json:"reason,omitempty"`
	// OwnTurn says that a turn which the agent began must be recorded before the next prompt.
	OwnTurn bool `json:"own_turn,omitempty"`
	// EndedJobs are the background jobs that went with an earlier process of the agent.
	EndedJobs []string `json:"ended_jobs,omitempty"`
}

// TurnID names a turn.
type TurnID struct {
	Conversation string `json:"conversation"`
	Turn         int    `json:"turn"`
}

// TurnInput is a prompt. Preamble goes in front of it and stays out of the journal.
type TurnInput struct {
	TurnID
	Prompt   string           `json:"prompt"`
	Preamble string           `json:"preamble"`
	Timeout  sandbox.Duration `json:"timeout"`
	GitToken string           `json:"git_token"`
	// Files go with the prompt; see [CheckFiles].
	Files []File `json:"files,omitempty"`
}

// Started says whether the preamble was withheld, as it is from a slash command, which must come first.
type Started struct {
	Withheld bool `json:"withheld,omitempty"`
}

// OwnTurnPrompt stands in the place of the prompt in a turn that the agent began.
const OwnTurnPrompt = "[No prompt: the agent went on by itself.]"

// OwnTurns has each conversation's oldest turn that awaits a number. Begun grows whenever there is another to list.
type OwnTurns struct {
	Begun   int       `json:"begun"`
	Waiting []OwnTurn `json:"waiting"`
}

// OwnTurn is a turn that a conversation's agent began by itself.
type OwnTurn struct {
	Conversation string    `json:"conversation"`
	StartedAt    time.Time `json:"started_at"`
	Session      Session   `json:"session"`
	CWD          string    `json:"cwd"`
	// Origin and Title, the start of its prompt, are set for a turn that was typed in the agent's terminal.
	Origin sandbox.Origin `json:"origin,omitempty"`
	Title  string         `json:"title,omitempty"`
}

// Is reports whether two listings are of the same turn.
func (t OwnTurn) Is(other OwnTurn) bool {
	return t.Conversation == other.Conversation && t.StartedAt.Equal(other.StartedAt)
}

// NumberInput is the number for a turn that the agent began, and its limit from now on.
type NumberInput struct {
	TurnID
	Timeout  sandbox.Duration `json:"timeout"`
	GitToken string           `json:"git_token,omitempty"`
}

// EndTurnInput ends a turn for a reason.
type EndTurnInput struct {
	TurnID
	Reason sandbox.StopReason `json:"reason"`
}

// SteerInput is a message for a live turn. One with a known ID is not sent again.
type SteerInput struct {
	Conversation string `json:"conversation"`
	ID           string `json:"id"`
	Text         string `json:"text"`
}

// ExecInput is a command. With Terminal set it runs on a terminal of that size.
type ExecInput struct {
	Command  []string  `json:"command"`
	Terminal *Terminal `json:"terminal,omitempty"`
}

// Terminal is the size and type of a terminal.
type Terminal struct {
	Rows uint16 `json:"rows"`
	Cols uint16 `json:"cols"`
	Term string `json:"term,omitempty"`
}

// Frame is one line of JSON to or from a command. The last one from it has Exit.
type Frame struct {
	Stdin      []byte    `json:"stdin,omitempty"`
	CloseStdin bool      `json:"close_stdin,omitempty"`
	Resize     *Terminal `json:"resize,omitempty"`
	Stdout     []byte    `json:"stdout,omitempty"`
	Stderr     []byte    `json:"stderr,omitempty"`
	Exit       *int      `json:"exit,omitempty"`
}

// CopyInput says where a tar goes: at Path, or as Name in it if Path is a folder and Name is set.
type CopyInput struct {
	Path string `json:"path"`
	Name string `json:"name"`
}
