package guestapi

import (
	"time"

	"github.com/respawn/respawn/sandbox"
)

// These calls are about an agent's own terminal interface. What is done in one is listed by [AwaitOwnTurns].
var (
	// OpenTerminal ends a conversation's agent, which Load has started, and readies a terminal on its session.
	// The program starts when the first viewer comes. Until the terminal is closed, Load fails with
	// sandbox.CodeConflict while it has a viewer, and otherwise closes it as soon as it is idle.
	OpenTerminal = Call[TerminalInput, Attachment]{"/v1/open-terminal"}
	// ListTerminals changes nothing.
	ListTerminals = Call[None, Terminals]{"/v1/terminals"}
	// ViewTerminal shows a terminal, in the place of any earlier viewer, and fails with sandbox.CodeNotFound if
	// there is none. Frames follow the input and make up the output, as for Exec. CloseStdin leaves.
	ViewTerminal = Stream[ViewInput]{"/v1/view-terminal"}
)

// TerminalInput says how to start the agent of a terminal.
type TerminalInput struct {
	AgentInput
	// KnownTurns is how many turns the conversation has, all of which the session knows.
	KnownTurns int `json:"known_turns"`
	// TurnTimeout counts only while there is no viewer.
	TurnTimeout sandbox.Duration `json:"turn_timeout"`
	GitToken    string           `json:"git_token"`
}

// TerminalState says whether someone is attached to a terminal, and if not whether its agent is at work.
type TerminalState string

// The states of a terminal.
const (
	TerminalAttached TerminalState = "attached"
	TerminalWorking  TerminalState = "working" // it was left, and has a turn that is live or has no number yet
	TerminalIdle     TerminalState = "idle"
)

// Terminals has the state of each open terminal, by the id of its conversation.
type Terminals map[string]TerminalState

// ViewInput names a terminal, and describes the viewer's.
type ViewInput struct {
	Conversation string `json:"conversation,omitempty"`
	Terminal
	// Viewer is the same for each connection of one viewer. A Reconnect is refused if another has taken its place.
	Viewer    string `json:"viewer,omitempty"`
	Reconnect bool   `json:"reconnect,omitempty"`
}

// A viewer sends a frame, if only an empty one, every ViewerHeartbeat. One that is silent for ViewerTimeout has
// left, as when a laptop is closed.
const (
	ViewerHeartbeat = 5 * time.Second
	ViewerTimeout   = 30 * time.Second
)

// ErrAttached is the error of a request for the session that a terminal with a viewer is using.
var ErrAttached = sandbox.CodeConflict.Errorf(
	"someone is attached to this conversation's terminal; go on there, or detach there first")

// ErrTakenOver is the error of a viewer whose place another has taken.
var ErrTakenOver = sandbox.CodeConflict.Errorf("someone has attached from another terminal")

// ErrNoTerminal is the error of a viewer whose terminal has been closed, or was never opened.
var ErrNoTerminal = sandbox.CodeNotFound.Errorf("the conversation has no terminal open")
