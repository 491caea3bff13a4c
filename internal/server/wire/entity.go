package wire

import (
	"github.com/respawn/respawn/sandbox"
)

// Admission is an entity's answer to a request.
type Admission struct {
	// Queued says that the request waits behind others, so that it has no workflow yet.
	Queued bool `json:"queued,omitempty"`
}

// Agenda is what an entity is doing, and will do.
type Agenda struct {
	// Operation is the lifecycle operation that is running, if any.
	Operation *sandbox.Queued   `json:"operation,omitempty"`
	Queue     []sandbox.Queued  `json:"queue,omitempty"`
	NextIdle  *sandbox.NextIdle `json:"next_idle,omitempty"`
	// Working has the name of the conversation of each turn that is running or queued.
	Working []string `json:"working,omitempty"`
	// Prompts are those of the turns that a user asked for.
	Prompts []AdmittedPrompt `json:"prompts,omitempty"`
}

// AdmittedPrompt is a prompt that is running or queued.
type AdmittedPrompt struct {
	Conversation string `json:"conversation"`
	RequestID    string `json:"request_id"`
}
