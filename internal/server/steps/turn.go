package steps

import (
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// The activities of a turn.
var (
	// AttachAgent gets a conversation's agent running. Meanwhile it checkpoints what has changed since
	// the last turn, so that this turn's changes can be told apart.
	AttachAgent = Activity[AttachInput, AttachResult]{"AttachAgent"}
	// SendPrompt gives the agent the prompt, unless it has had it, follows the turn to its end, and stores
	// its events.
	SendPrompt = Activity[SendInput, TurnEnd]{"SendPrompt"}
	// FindOwnTurn returns the record that marks as sent a turn that a thread's agent has begun by itself, or nil.
	FindOwnTurn = Activity[Thread, *records.SentTurn]{"FindOwnTurn"}
	// EndTurn ends a turn, if it is live, and the tools that it started.
	EndTurn = Action[EndTurnInput]{"EndTurn"}
	// ProbeGuest stops the container of a guest that does not answer, which ends its turns.
	ProbeGuest = Action[records.Sandbox]{"ProbeGuest"}
	// CheckpointTurn stores the session blob and the workspace.
	CheckpointTurn = Activity[TurnCheckpointInput, TurnCheckpoint]{"CheckpointTurn"}
	// SteerTurn puts a message into a live turn. It returns that turn's number, or 0 if no turn took the message.
	SteerTurn = Activity[SteerInput, int]{"SteerTurn"}
)

// Thread is a conversation and its sandbox.
type Thread struct {
	Record       records.Sandbox      `json:"record"`
	Conversation records.Conversation `json:"conversation"`
}

// AttachInput is a thread that is about to get a prompt.
type AttachInput struct {
	Thread
	// Prompt is the checksum of the upload that holds the prompt.
	Prompt string `json:"prompt"`
	// Files is the checksum of the upload that holds its files, if it has any.
	Files string `json:"files,omitempty"`
	// At gives the checkpoint before the turn its id.
	At time.Time `json:"at"`
}

// AttachResult is an agent that waits for a prompt, and the workspace as it is then.
type AttachResult struct {
	AttachedAgent
	Before checkpoint.Snapshot `json:"before,omitempty"`
}

// SendInput is a thread whose next turn is marked as sent.
type SendInput struct {
	Thread
	// Agent is nil for a turn that an earlier workflow sent, which is only followed.
	Agent *AttachedAgent `json:"agent,omitempty"`
	// HostLost says that the journal went with the host, so the turn is stored as far as the bucket has it.
	HostLost bool `json:"host_lost,omitempty"`
}

// EndTurnInput ends a thread's live turn for a reason.
type EndTurnInput struct {
	Thread
	Reason sandbox.StopReason `json:"reason"`
}

// TurnCheckpointInput is a thread, and the time at which its turn ended.
type TurnCheckpointInput struct {
	Thread
	At time.Time `json:"at"`
}

// SteerInput is a message for a thread's live turn.
type SteerInput struct {
	Thread
	Request wire.Request `json:"request"`
}

// CodeNotSent is the code of a turn that certainly did not reach the agent, and will not on another try.
const CodeNotSent sandbox.Code = "not_sent"

// TurnEnd is how a turn ended, and the transcript that it is stored as.
type TurnEnd struct {
	Transcript string             `json:"transcript"`
	StopReason sandbox.StopReason `json:"stop_reason"`
	Error      string             `json:"error,omitempty"`
	Usage      sandbox.Usage      `json:"usage,omitzero"`
	// Preview is the start of the agent's last message.
	Preview string `json:"preview,omitempty"`
	// Session, if set, is newer than the conversation's: a checkpoint during the turn stored it.
	Session *records.SessionBlob `json:"session,omitempty"`
	// NoticesWithheld says that the agent was not given its notices, since the prompt was a slash command.
	NoticesWithheld bool `json:"untold,omitempty"`
}

// Record returns the record of the turn that a conversation had under way.
func (e TurnEnd) Record(conversation records.Conversation, saved TurnCheckpoint, endedAt time.Time) records.Turn {
	sent := conversation.Sent
	return records.Turn{
		Turn: sandbox.Turn{
			Turn:         conversation.Turns + 1,
			Origin:       sent.Origin,
			By:           sent.By,
			StopReason:   e.StopReason,
			Error:        e.Error,
			Usage:        e.Usage,
			Checkpoint:   saved.Checkpoint,
			ACPSessionID: sent.Loaded.ACPSessionID,
			Memory:       sent.Loaded.Memory,
			MemoryReason: sent.Loaded.Reason,
			StartedAt:    sent.StartedAt,
			EndedAt:      endedAt,
		},
		Transcript:   e.Transcript,
		Session:      saved.Session,
		Preview:      e.Preview,
		FilesChanged: saved.FilesChanged,
	}
}

// TurnCheckpoint is what the checkpoint at the end of a turn kept.
type TurnCheckpoint struct {
	Session    records.SessionBlob `json:"session"`
	Checkpoint string              `json:"checkpoint"`
	Inexact    bool                `json:"inexact,omitempty"`
	// FilesChanged is nil if the files that the turn changed could not be counted.
	FilesChanged *int `json:"files_changed,omitempty"`
	// Failure says why the session or the workspace could not be kept, if either could not.
	Failure string `json:"failure,omitempty"`
}
