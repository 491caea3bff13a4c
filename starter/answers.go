package starter

import (
	"github.com/respawn/respawn/sandbox"
)

// The types in this file have the JSON of their namesakes in package api, and a test holds them to
// that. They are declared here so that they stay this package's own.

// Ticket names a request that was admitted.
type Ticket struct {
	RequestID  string `json:"request_id"`
	WorkflowID string `json:"workflow_id"`
	// WorkflowURL is its page in the Temporal UI, if the worker knows of one. While it is queued, that
	// is the page of the sandbox's entity, which shows the queue.
	WorkflowURL string `json:"workflow_url,omitempty"`
}

// Outcome is a sandbox as an operation left it. After [Detach], it is the sandbox as it is now.
type Outcome struct {
	sandbox.Sandbox
	Ticket
	// Seeded says that a volume was filled from the bucket.
	Seeded bool `json:"seeded"`
	// Install says whether install.sh ran, or its cached result was used.
	Install sandbox.InstallOutcome `json:"install"`
	// Notices are what the user should be told, such as that the agent's memory is a bootstrap.
	Notices []string `json:"notices,omitempty"`
	// Checkpoint is the one that was asked for, or that was taken before files were destroyed.
	Checkpoint *sandbox.Checkpoint `json:"checkpoint,omitempty"`
	// Made is the conversation that [Client.New] or [Client.Fork] made.
	Made *sandbox.Conversation `json:"conversation,omitempty"`
	// Kept is the conversation as it was before a [Client.Rewind], under its new name. Made then has its old name.
	Kept *sandbox.Conversation `json:"kept,omitempty"`
}

// Drained is what a drain did.
type Drained struct {
	Ticket
	Notices []string `json:"notices,omitempty"`
}

// Reply is the turn that a prompt became.
type Reply struct {
	sandbox.Turn
	Ticket
	// Seeded says that the sandbox was rebuilt from the bucket for this turn.
	Seeded  bool     `json:"seeded"`
	Notices []string `json:"notices,omitempty"`
}

// Delivery is how a steering message reached the agent.
type Delivery string

// The kinds of delivery.
const (
	IntoTurn Delivery = "live_turn"
	NextTurn Delivery = "next_turn"
)

// Steered is what became of a steering message. After [Detach] it has no Delivery.
type Steered struct {
	Ticket
	Delivery Delivery `json:"delivery"`
	// Turn is the live turn that took the message, and NextRequestID the prompt that it otherwise became.
	Turn          int    `json:"turn,omitempty"`
	NextRequestID string `json:"next_request_id,omitempty"`
}

// Cancelled names the turn that was cancelled, or 0 if none had reached the agent.
type Cancelled struct {
	Ticket
	Turn    int      `json:"turn"`
	Notices []string `json:"notices,omitempty"`
}

// Summary is an agent's account of a conversation's turns up to At.
type Summary struct {
	Text string `json:"summary"`
	At   int    `json:"at"`
}

// Aborted is what an abort found. After [Detach] it has only its ticket.
type Aborted struct {
	Ticket
	// Request is nil if no operation was running.
	Request *sandbox.Queued `json:"aborted"`
	// Stopped is false for a request that was too far on, and ran to its end.
	Stopped bool `json:"stopped"`
	// Notices say how the request ended, and how that left the sandbox.
	Notices []string `json:"notices,omitempty"`
}

// Phase is how far a request has come.
type Phase string

// The phases of a request.
const (
	Running   Phase = "running"
	Completed Phase = "completed"
	Failed    Phase = "failed"
)

// Operation is a request that has started.
type Operation struct {
	Name       string `json:"name"`
	WorkflowID string `json:"workflow_id"`
	Phase      Phase  `json:"phase"`
	Step       string `json:"step,omitempty"`
	// Turn is the turn that a prompt is or became.
	Turn    int            `json:"turn,omitempty"`
	Seeded  bool           `json:"seeded"`
	Notices []string       `json:"notices,omitempty"`
	Error   *sandbox.Error `json:"error,omitempty"`
	// Install is set once the request has ended.
	Install sandbox.InstallOutcome `json:"install,omitempty"`
	// By is the name of the token that asked for it.
	By string `json:"by,omitempty"`
}

// promptAnswer is a turn that is recorded, and why it did not end well, if it did not.
type promptAnswer struct {
	Reply
	Failure *sandbox.Error `json:"error,omitempty"`
}
