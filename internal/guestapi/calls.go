// Package guestapi is how a worker talks to the guest in a sandbox: HTTP over one multiplexed
// stream. A request's body is a line of JSON and then, for some calls, raw bytes. The server and the
// guest share the package, and the client uses its types and streams for what the server relays.
//
// A container keeps the guest that it was created with, so a newer worker drives older guests: add
// calls and fields, and never change what one means.
package guestapi

import (
	"time"

	"github.com/respawn/respawn/sandbox"
)

// Call is a call whose result is a value.
type Call[In, Out any] struct{ path string }

// Stream is a call whose result is bytes.
type Stream[In any] struct{ path string }

// NewCall declares a call of another server that workers reach as they do a guest.
func NewCall[In, Out any](path string) Call[In, Out] { return Call[In, Out]{path} }

// NewStream is [NewCall] for a [Stream].
func NewStream[In any](path string) Stream[In] { return Stream[In]{path} }

// None is the input or result of a call that has none.
type None struct{}

// These calls are about the life of the guest.
var (
	// GetStatus changes nothing.
	GetStatus = Call[None, Status]{"/v1/status"}
	// Configure gives the guest its environment, which it keeps in memory, and opens it.
	Configure = Call[Config, Status]{"/v1/configure"}
	// CloseIfIdle stops admitting turns, commands and connections, unless one is live or ended
	// less than the given time ago. Status.Closed says which.
	CloseIfIdle = Call[time.Duration, Status]{"/v1/close-if-idle"}
	// Open undoes CloseIfIdle.
	Open = Call[None, Status]{"/v1/open"}
	// Quiesce closes the guest, interrupts live turns and ends every other process.
	Quiesce = Call[None, Quiesced]{"/v1/quiesce"}
)

// These calls are about the workspace.
var (
	// Clone fills a workspace that is not whole from a URL, or from the tar that follows.
	Clone = Call[CloneInput, Cloned]{"/v1/clone"}
	// Setup starts a run of setup.sh, or attaches to the run with that ID, and waits for it.
	Setup = Call[SetupInput, SetupResult]{"/v1/setup"}
	// SetupOutput follows the output of the run with this ID to its end.
	SetupOutput = Stream[string]{"/v1/setup-output"}
	// ServerOutput sends, as an encoded OutputPiece, what the processes that a run of setup left behind
	// have printed since it ended. It answers at once, also when the guest is closed, and does not count as use.
	ServerOutput = Stream[ServerOutputInput]{"/v1/server-output"}
	// Pack sends a Packed line, and then the layer if there is one.
	Pack = Stream[PackInput]{"/v1/pack"}
	// Settle follows a Pack of the workspace, and takes the result of that as its base. If files changed
	// during the Pack, it stops the sandbox's processes for a moment and packs again. It answers as Pack does.
	Settle = Stream[PackInput]{"/v1/settle"}
	// Unpack restores the layers that follow.
	Unpack = Call[UnpackInput, None]{"/v1/unpack"}
	// Work sends a WorkHeader line, and then a git bundle of the project's commits and uncommitted work.
	Work = Stream[WorkInput]{"/v1/work"}
	// Sync takes the upload that follows; see SyncHeader. After sandbox.CodeConflict, nothing has changed.
	Sync = Call[None, Synced]{"/v1/sync"}
)

// These calls are about conversations.
var (
	// Load starts a conversation's agent on the session that its state folder holds, or finds it running.
	Load = Call[AgentInput, Attachment]{"/v1/load"}
	// StartSession starts a conversation's agent on a new session.
	StartSession = Call[AgentInput, Attachment]{"/v1/start-session"}
	// PutAgentConfig stores the tar that follows under this checksum.
	PutAgentConfig = Call[string, None]{"/v1/agent-config"}
	// Forget ends the agent of the conversation with this ID and removes its files.
	Forget = Call[string, None]{"/v1/forget"}
	// StartTurn sends a prompt, unless the turn has a journal already.
	StartTurn = Call[TurnInput, Started]{"/v1/start-turn"}
	// AwaitOwnTurns lists the turns that agents began by themselves and that have no number yet. It
	// waits until OwnTurns.Begun is greater than its input, so with -1 it answers at once.
	AwaitOwnTurns = Call[int, OwnTurns]{"/v1/own-turns"}
	// NumberOwnTurn gives such a turn its number, unless a turn has that already. From then on it
	// is followed and ended as any other.
	NumberOwnTurn = Call[NumberInput, None]{"/v1/number-own-turn"}
	// Commands lists the slash commands that the agent of this name last offered.
	Commands = Call[string, []sandbox.Command]{"/v1/commands"}
	// Journal follows a turn's events, a line of JSON each, to their end.
	Journal = Stream[TurnID]{"/v1/journal"}
	// EndTurn ends a turn, if it is live, and the processes that it started.
	EndTurn = Call[EndTurnInput, None]{"/v1/end-turn"}
	// Steer puts a message into a live turn, and returns the turn, or 0 if it could not.
	Steer = Call[SteerInput, int]{"/v1/steer"}
)

// These calls carry what users do directly.
var (
	// Exec runs a command. Frames follow the input and make up the output.
	Exec = Stream[ExecInput]{"/v1/exec"}
	// Connect joins the bytes that follow, and the output, to a loopback port.
	Connect = Stream[uint16]{"/v1/connect"}
	// CopyOut sends a path as a tar.
	CopyOut = Stream[string]{"/v1/copy-out"}
	// CopyIn unpacks the tar that follows.
	CopyIn = Call[CopyInput, None]{"/v1/copy-in"}
)
