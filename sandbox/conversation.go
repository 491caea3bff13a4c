package sandbox

import (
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

// Conversation is an append-only list of turns. It belongs to a sandbox, never to a container.
type Conversation struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Title string `json:"title"`
	// Parent is the ID of the conversation that this one was made from, and ForkedAt the turn.
	Parent       string `json:"parent"`
	ForkedAt     int    `json:"forked_at,omitempty"`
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
}

// Command is a slash command that an agent offers.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}
