// Package wire has what travels through Temporal: the names of workflows, their requests and results,
// and the messages between an entity and its operations. It is part of the server, and does no I/O.
// Released clients submit these requests themselves, and recorded histories hold them, so their JSON only grows.
package wire

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// Names in Temporal.
const (
	TaskQueue      = "respawn"
	EntityWorkflow = "Sandbox"
	SubmitUpdate   = "submit"
	// RereadSignal makes an entity read its sandbox's record, and set its timers from it.
	RereadSignal = "glance"
	// SandboxAttribute is the search attribute that has the sandbox's name.
	SandboxAttribute = "RespawnSandbox"
	// OutcomeAttribute is the search attribute that has an operation's [Ending].
	OutcomeAttribute = "RespawnOutcome"
	// AgendaQuery asks an entity for its [Agenda], and DigestQuery an operation for its request's digest.
	AgendaQuery = "agenda"
	DigestQuery = "digest"
)

// HostQueue is the task queue for work on one host's engine.
func HostQueue(host string) string { return TaskQueue + "@" + host }

// EntityID is the workflow id of a sandbox's entity.
func EntityID(name string) string { return "respawn/" + name }

// Op is an operation, by the name of its workflow. Resume is called RecycleResume even when it only thaws.
type Op string

// The operations that clients ask for.
const (
	Create             Op = "Create"
	Set                Op = "Set"
	Pause              Op = "Pause"
	Stop               Op = "Stop"
	Resume             Op = "RecycleResume"
	Restart            Op = "Restart"
	Reset              Op = "Reset"
	Recycle            Op = "Recycle"
	Archive            Op = "Archive"
	Remove             Op = "Remove"
	Checkpoint         Op = "Checkpoint"
	Restore            Op = "Restore"
	Sync               Op = "Sync"
	Turn               Op = "Turn"
	Steer              Op = "Steer"
	Cancel             Op = "Cancel"
	Abort              Op = "Abort"
	New                Op = "NewConversation"
	Fork               Op = "Fork"
	Summarize          Op = "Summarize"
	RemoveConversation Op = "RemoveConversation"
	Rewind             Op = "Rewind"
	Import             Op = "Import"
	Attach             Op = "Attach"
	Adopt              Op = "Adopt"
)

// The operations that no entity runs. They make requests of entities, and wait for those.
const (
	Drain  Op = "Drain"
	Try    Op = "Try"
	Bisect Op = "Bisect"
	Run    Op = "Run"
)

// IsTrial reports whether the operation works in sandboxes that it makes for itself.
func (op Op) IsTrial() bool { return op == Try || op == Bisect || op == Run }

// HasEntity reports whether a sandbox's entity runs the operation.
func (op Op) HasEntity() bool { return op != Drain && !op.IsTrial() }

// The operations that respawn starts by itself.
const (
	Repair     Op = "Repair"
	RepairTurn Op = "RepairTurn"
	Tidy       Op = "Tidy"
	// AgentTurn records a turn that no prompt began.
	AgentTurn Op = "AgentTurn"
	// Check runs a trial's command in one of its sandboxes.
	Check Op = "Check"
)

// Lane says what an operation waits for.
type Lane int

// The lanes.
const (
	// LifecycleLane runs one operation at a time.
	LifecycleLane Lane = iota
	// TurnLane runs one at a time for each conversation, and starts none during a lifecycle operation.
	TurnLane
	// SideLane acts on what is running. Each of its operations has its own rule, in the entity's job.blocks.
	SideLane
)

// Lane returns the operation's lane.
func (op Op) Lane() Lane {
	switch op { //nolint:exhaustive // most are lifecycle operations
	case Turn, Summarize, RepairTurn, AgentTurn, Attach, Check:
		return TurnLane
	case Steer, Cancel, Abort, Try, Bisect, Run:
		return SideLane
	}
	return LifecycleLane
}

// Request asks for an operation. It refers to what is large or private, and holds none of it.
type Request struct {
	ID           string `json:"id"`
	Op           Op     `json:"op"`
	Sandbox      string `json:"sandbox,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	Host         string `json:"host,omitempty"`
	// By is the token that the request came with. It is left out for the workers' own, whose digests are released.
	By records.Owner `json:"by,omitzero"`

	Change     *Change `json:"change,omitempty"`
	Prompt     Prompt  `json:"prompt,omitzero"`
	Origin     Origin  `json:"origin,omitzero"`
	Checkpoint string  `json:"checkpoint,omitempty"`
	// Cause is that of the checkpoint to take, if it is not a user who asks for it.
	Cause sandbox.Cause `json:"cause,omitempty"`
	Check *Command      `json:"check,omitempty"`
	Trial Trial         `json:"trial,omitzero"`
	// PartOf is the trial that the request's sandbox belongs to. The request is declined if another has the name.
	PartOf records.Trial `json:"part_of,omitzero"`
	// Upload has what a sync brings.
	Upload string `json:"upload,omitempty"`
	// Target is the id of the request to cancel or abort. With none, the one that is running is.
	Target string `json:"target,omitempty"`
	// Force goes on without a checkpoint, adopts over later changes, or removes a sandbox with its last conversation.
	Force         bool `json:"force,omitempty"`
	KeepWorkspace bool `json:"keep_workspace,omitempty"`
	// NoCache has install.sh run, even if its result is cached.
	NoCache bool `json:"no_cache,omitempty"`
	// Undo makes a drain open its host again.
	Undo bool `json:"undo,omitempty"`
	// OnlyIntoTurn drops a steering message that the live turn does not take.
	OnlyIntoTurn bool `json:"only_into_turn,omitempty"`

	// Auto marks a request of respawn's own, which is no use of the sandbox and gets no receipt.
	Auto bool `json:"auto,omitempty"`
	// IfIdleFor makes the request a proposal, which a sandbox used more lately declines.
	IfIdleFor time.Duration `json:"if_idle_for,omitempty"`
	// AtOnce has the request refused unless it can start at once.
	AtOnce bool `json:"try,omitempty"`
}

// Change is new settings. Spec is merged into the sandbox's, or with Replace takes its place.
type Change struct {
	Spec    sandbox.Spec    `json:"spec"`
	Uploads sandbox.Uploads `json:"uploads,omitzero"`
	Replace bool            `json:"replace,omitempty"`
	Unset   []string        `json:"unset,omitempty"`
}

// Prompt is an upload, and the start of its text.
type Prompt struct {
	Upload  string `json:"upload"`
	Preview string `json:"preview"`
	// Files is the upload that has the prompt's files, if it has any.
	Files string `json:"files,omitempty"`
}

// Origin says what a conversation is made from.
type Origin struct {
	From sandbox.Ref `json:"from"`
	// At is the last turn taken; nil means the newest.
	At   *int            `json:"at,omitempty"`
	Drop []sandbox.Range `json:"drop,omitempty"`
	// Thread and Summary are uploads.
	Thread     string        `json:"thread,omitempty"`
	Summary    string        `json:"summary,omitempty"`
	Agent      sandbox.Agent `json:"agent,omitzero"`
	Model      string        `json:"model,omitempty"`
	Title      string        `json:"title,omitempty"`
	WithSystem bool          `json:"with_system,omitempty"`
	// Session is the upload that an import is made from.
	Session string `json:"session,omitempty"`
	// FromID, if set, is the id of the conversation, whatever name that has by now.
	FromID string `json:"from_id,omitempty"`
	// Files, if set, takes the place of the checkpoint of turn At.
	Files Files `json:"files,omitzero"`
}

// Files names a workspace: that of a checkpoint or, with BeforeTurn, the one at the start of that checkpoint's turn.
type Files struct {
	Checkpoint string `json:"checkpoint"`
	BeforeTurn bool   `json:"before_turn,omitempty"`
}

// Ref names the conversation that the request is about.
func (r Request) Ref() sandbox.Ref {
	return sandbox.Ref{Sandbox: r.Sandbox, Conversation: r.Conversation}
}

// WorkflowID is the id of the workflow that runs the request.
func (r Request) WorkflowID() string { return Shorten(r.FullWorkflowID()) }

// FullWorkflowID is [Request.WorkflowID], however long that is.
func (r Request) FullWorkflowID() string {
	if r.Op == Drain {
		return "respawn-drain/" + r.Host + "/" + r.ID
	}
	return EntityID(r.Sandbox) + "/" + r.ID
}

// maxWorkflowID is what Temporal's SQL databases hold.
const maxWorkflowID = 255

// Shorten puts a hash in the place of the end of a workflow id that is too long.
func Shorten(id string) string {
	if len(id) <= maxWorkflowID {
		return id
	}
	hash := fmt.Sprintf("~%.8x", sha256.Sum256([]byte(id)))
	return id[:maxWorkflowID-len(hash)] + hash
}

// Digest tells a request that is repeated from another with the same id.
func (r Request) Digest() string {
	r.Prompt.Preview = ""
	r.Upload = "" // It is made by comparing with the sandbox, which the first run has changed.
	if r.Op == Run && r.Change != nil {
		// A repeat uploads the folder again, which the first run's patch may have changed.
		r.Change = &Change{Spec: r.Change.Spec}
	}
	data, _ := json.Marshal(r) // it has nothing that fails to encode
	return fmt.Sprintf("%.12x", sha256.Sum256(data))
}

// ErrReused is the error for a request whose id was first used with other input.
func (r Request) ErrReused() error {
	return sandbox.CodeConflict.Errorf("the request id %q was used for another request; choose a new one", r.ID)
}

// Validate refuses a request that no state of the sandbox would allow.
func (r Request) Validate() error {
	if err := api.ValidateRequestID(r.ID); err != nil {
		return err
	}
	if r.Op == Drain {
		return sandbox.ValidateName(r.Host)
	}
	if err := sandbox.ValidateName(r.Sandbox); err != nil {
		return err
	}
	if err := sandbox.ValidateName(r.Ref().Name()); err != nil {
		return err
	}
	if err := r.Origin.Agent.Validate(); err != nil {
		return err
	}
	if err := r.Trial.validate(r.Op, r.Check); err != nil {
		return err
	}
	if r.Change == nil {
		return nil
	}
	return r.Change.validate()
}

func (c Change) validate() error {
	if _, err := c.Spec.Without(c.Unset); err != nil {
		return err
	}
	if err := c.Spec.Validate(); err != nil {
		return err
	}
	return c.Uploads.Cover(c.Spec)
}

// Input is what an entity gives an operation's workflow.
type Input struct {
	Request
	// LiveSince is the start of the oldest turn under way. No turn starts during a lifecycle operation.
	LiveSince time.Time `json:"live_since,omitzero"`
	// Withdrawn, if set, says why the request is not to run after all.
	Withdrawn string `json:"withdrawn,omitempty"`
}

// Result is what an operation did.
type Result struct {
	State       sandbox.State `json:"state,omitempty"`
	Generation  int           `json:"generation,omitempty"`
	ContainerID string        `json:"container_id,omitempty"`
	Seeded      bool          `json:"seeded,omitempty"`
	// Install is "" where it would be [sandbox.InstallNone].
	Install sandbox.InstallOutcome `json:"install,omitempty"`
	// Memory is that of the agent that was loaded or prompted.
	Memory     sandbox.Memory      `json:"memory,omitempty"`
	Notices    []string            `json:"notices,omitempty"`
	Checkpoint *sandbox.Checkpoint `json:"checkpoint,omitempty"`
	// Made is a conversation that is new.
	Made *sandbox.Conversation `json:"made,omitempty"`
	// Kept is the conversation whose name Made has taken.
	Kept *sandbox.Conversation `json:"kept,omitempty"`
	// Turn is the turn that was taken, steered or cancelled.
	Turn int `json:"turn,omitempty"`
	// ConversationID is that of the conversation which has a turn that was taken, whatever its name is by now.
	ConversationID string `json:"conversation_id,omitempty"`
	// Failure is why a turn that is recorded, or a trial that has a result, did not end well.
	Failure *sandbox.Error `json:"failure,omitempty"`
	// Next is the id of the prompt that a steering message became.
	Next string `json:"next,omitempty"`
	// Summary is an upload.
	Summary string `json:"summary,omitempty"`
	// Declined says that a proposal was not taken up, or that the sandbox is not the trial's.
	Declined bool `json:"declined,omitempty"`
	// SandboxID tells the sandbox from a later one of the same name.
	SandboxID string `json:"sandbox_id,omitempty"`
	// Aborted is the request that an abort found, and Undone says that it did not run to its end.
	Aborted *sandbox.Queued `json:"aborted,omitempty"`
	Undone  bool            `json:"undone,omitempty"`
	// Attempts are those of a try, best first, or the one of a run. Adopted names the one that a try has kept.
	Attempts  []sandbox.Attempt    `json:"attempts,omitempty"`
	Adopted   string               `json:"adopted,omitempty"`
	Bisection *sandbox.Bisection   `json:"bisection,omitempty"`
	Check     *sandbox.CheckResult `json:"check,omitempty"`
}

// Entity starts a sandbox's entity workflow.
type Entity struct {
	Name string `json:"name"`
}
