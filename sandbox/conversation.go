package sandbox

import (
	"slices"
	"time"
)

// Memory says how an agent knows the earlier turns of its conversation.
type Memory string

// The kinds of memory.
const (
	Fresh     Memory = "fresh"     // there is no earlier turn
	Native    Memory = "native"    // from the agent's own session
	Bootstrap Memory = "bootstrap" // from the transcript, put in front of a prompt
	Unloaded  Memory = "unloaded"  // not tried yet
)

// Activity says whether a conversation needs its user.
type Activity string

// The activities.
const (
	ActivityIdle     Activity = "idle"     // it has had no turn yet
	ActivityWorking  Activity = "working"  // a turn is live or queued
	ActivityAttached Activity = "attached" // someone is in the agent's own terminal
	ActivityDone     Activity = "done"     // its last turn ended well
	ActivityFailed   Activity = "failed"   // its last turn did not, or its last prompt could not be sent
)

// LastTurn is how a conversation's newest turn ended.
type LastTurn struct {
	EndedAt    time.Time  `json:"ended_at"`
	StopReason StopReason `json:"stop_reason"`
	// Preview is the start of the agent's last message, on one line.
	Preview string `json:"preview"`
	// FilesChanged is how many files the turn's diff has, or nil if they were not counted.
	FilesChanged *int `json:"files_changed"`
}

// LiveTurn is a turn that is under way.
type LiveTurn struct {
	StartedAt time.Time `json:"started_at"`
	// Title is the start of its prompt.
	Title string `json:"title"`
}

// Conversation is an append-only list of turns. It belongs to a sandbox, never to a container.
type Conversation struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Title string `json:"title"`
	// FormerName is set for a conversation that a rewind or an adoption has kept. Another has that name now.
	FormerName string `json:"former_name,omitempty"`
	// Parent is the ID of the conversation that this one was made from, and ForkedAt the turn.
	Parent   string `json:"parent"`
	ForkedAt int    `json:"forked_at,omitempty"`
	// ParentName is the parent as BOX/NAME, while it exists.
	ParentName   string `json:"parent_name,omitempty"`
	Agent        string `json:"agent"`
	Model        string `json:"model"`
	ACPSessionID string `json:"acp_session_id"`
	CWD          string `json:"cwd"`
	Turns        int    `json:"turns"`
	// Live says that turn Turns+1 is under way.
	Live         bool      `json:"live"`
	Memory       Memory    `json:"memory"`
	MemoryReason string    `json:"memory_reason"`
	CreatedAt    time.Time `json:"created_at"`
	UpdatedAt    time.Time `json:"updated_at"`

	Activity Activity `json:"activity"`
	// Error says why the activity is [ActivityFailed], where the stop reason does not say it all.
	Error string `json:"error_message,omitempty"`
	// LastTurn is nil while there is no turn.
	LastTurn *LastTurn `json:"last_turn"`
	// LiveTurn is set while Live is.
	LiveTurn *LiveTurn `json:"live_turn,omitempty"`
	// Usage is that of all its turns, those that it has from its parent too.
	Usage Usage `json:"usage"`
}

// IsInUse reports whether a turn is live or queued, or someone is attached.
func (c Conversation) IsInUse() bool {
	return c.Live || c.Activity == ActivityWorking || c.Activity == ActivityAttached
}

// Waited is a conversation as a wait left it.
type Waited struct {
	Sandbox string `json:"sandbox"`
	// Frozen says that the sandbox is paused during a turn, which cannot end until it is resumed.
	Frozen bool `json:"frozen,omitempty"`
	Conversation
}

// Ref names the conversation.
func (w Waited) Ref() Ref { return Ref{Sandbox: w.Sandbox, Conversation: w.Name} }

// IsWorking reports whether a turn is live or queued.
func (w Waited) IsWorking() bool { return w.Live || w.Activity == ActivityWorking }

// ParseRefs is [ParseRef] for several conversations. One that is named twice is returned once.
func ParseRefs(texts []string) ([]Ref, error) {
	var refs []Ref
	for _, text := range texts {
		ref, err := ParseRef(text)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

// Command is a slash command that an agent offers.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}
