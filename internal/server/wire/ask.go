package wire

import "github.com/respawn/respawn/sandbox"

// Signals between an entity and its operations.
const (
	AskSignal    = "ask"
	AnswerSignal = "answer"
	// AbandonSignal ends an operation with no compensation, since its sandbox is being removed.
	AbandonSignal = "abandon"
)

// AskKind is what an operation can ask of its entity.
type AskKind string

// The kinds of [Ask].
const (
	// AwaitTurns is answered once no turn is under way.
	AwaitTurns AskKind = "await-turns"
	// Wake is answered once the sandbox has been resumed. Meanwhile the turn does not count as under way.
	Wake AskKind = "wake"
	// EndTurns cancels the turns that the request names, and is answered once they have ended.
	EndTurns AskKind = "end-turns"
	// EndRequest cancels the request that an abort names, and is answered once that has ended.
	EndRequest AskKind = "end-request"
	// EndAll abandons every other operation, and is answered once they have ended.
	EndAll AskKind = "end-all"
)

// Ask is an operation's signal to its entity, which replies with an [Answer].
type Ask struct {
	// Request is the id of the operation that asks.
	Request string  `json:"request"`
	For     AskKind `json:"for"`
	// Resume is the id to give the resume that a Wake starts.
	Resume string `json:"resume,omitempty"`
	// OwnsSandbox says that the operation is a user's or a trial's, and has found the sandbox to be theirs.
	OwnsSandbox bool `json:"owns_sandbox,omitempty"`
}

// Answer is an entity's reply to an [Ask].
type Answer struct {
	// Ended counts the operations that the entity waited for.
	Ended int `json:"ended,omitempty"`
	// Request, Result and Failure are those of the last of them.
	Request sandbox.Queued `json:"request,omitzero"`
	Result  Result         `json:"result,omitzero"`
	Failure *sandbox.Error `json:"failure,omitempty"`
	// WasUpkeep says that it was a periodic checkpoint or a tidying, which no user asked for.
	WasUpkeep bool `json:"was_upkeep,omitempty"`
}
