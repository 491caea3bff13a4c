package records

import (
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/respawn/respawn/sandbox"
)

// Summary is what a conversation's record keeps of its turns, so that a listing reads none of them.
type Summary struct {
	// Turn is the turn that Last and Error are about.
	Turn  int              `json:"turn"`
	Last  sandbox.LastTurn `json:"last"`
	Error string           `json:"error,omitempty"`
	Spent Spending         `json:"spent,omitempty"`
}

// Summary returns that of a conversation whose newest turn this is.
func (t Turn) Summary() Summary {
	return Summary{
		Turn: t.Turn.Turn,
		Last: sandbox.LastTurn{
			EndedAt:      t.EndedAt,
			StopReason:   t.StopReason,
			Preview:      t.Preview,
			FilesChanged: t.FilesChanged,
		},
		Error: ShortError(t.Error),
		Spent: t.Spent,
	}
}

// ShortError returns as much of an error as a conversation's record keeps, since that goes with every step.
func ShortError(message string) string { return fmt.Sprintf("%.300s", message) }

// HasSummary is false for a conversation whose turns a worker of the first release recorded or rewrote.
func (c Conversation) HasSummary() bool { return c.Summary.Turn == c.Turns }

// WithTurn returns the conversation with one more turn, and that turn's record as it is to be stored.
func (c Conversation) WithTurn(turn Turn) (Conversation, Turn) {
	if turn.Origin == sandbox.OriginImport {
		return c.WithCopiedTurn(turn)
	}
	return c.withTurnRunBy(c.ID, turn)
}

// WithCopiedTurn is [Conversation.WithTurn] for a turn that ran elsewhere, and so adds nothing to its sandbox's usage.
func (c Conversation) WithCopiedTurn(turn Turn) (Conversation, Turn) {
	return c.withTurnRunBy("", turn)
}

func (c Conversation) withTurnRunBy(conversationID string, turn Turn) (Conversation, Turn) {
	c.Turns++
	turn.Turn.Turn = c.Turns
	turn.Spent = c.Summary.Spent.plus(conversationID, turn.Usage)
	c.Summary = turn.Summary()
	c.Unsent = ""
	return c, turn
}

// Spending is the usage of a conversation's turns, by the conversation that ran them. A fork has turns of others.
type Spending []Share

// Share is the usage of the first turns that one conversation ran.
type Share struct {
	// Conversation is an id, or "" for turns that were copied or imported.
	Conversation string        `json:"conversation,omitempty"`
	Usage        sandbox.Usage `json:"usage"`
}

func (s Spending) indexOf(conversationID string) int {
	return slices.IndexFunc(s, func(share Share) bool { return share.Conversation == conversationID })
}

func (s Spending) plus(conversationID string, usage sandbox.Usage) Spending {
	if usage == (sandbox.Usage{}) {
		return s
	}
	sum := slices.Clone(s)
	if i := sum.indexOf(conversationID); i >= 0 {
		sum[i].Usage = sum[i].Usage.Plus(usage)
		return sum
	}
	return append(sum, Share{Conversation: conversationID, Usage: usage})
}

func (s Spending) total() (total sandbox.Usage) {
	for _, share := range s {
		total = total.Plus(share.Usage)
	}
	return total
}

// usageOf counts once each turn that ran in the sandbox. Two shares of one conversation both start at the first turn
// that it ran, so the larger includes the smaller.
func (r Sandbox) usageOf(conversations []Conversation) sandbox.Usage {
	var largest Spending
	for _, c := range conversations {
		for _, share := range c.Summary.Spent {
			if SandboxOfID(share.Conversation) != r.ID {
				continue
			}
			i := largest.indexOf(share.Conversation)
			if i < 0 {
				largest = append(largest, share)
			} else if share.includes(largest[i]) {
				largest[i] = share
			}
		}
	}
	return largest.total()
}

func (s Share) includes(other Share) bool {
	return s.Usage.Tokens() >= other.Usage.Tokens() && s.Usage.CostUSD >= other.Usage.CostUSD
}

// SandboxOfID is [SandboxOf] for an id as text. It returns "" for what is no id.
func SandboxOfID(conversationID string) string {
	id, err := uuid.Parse(conversationID)
	if err != nil {
		return ""
	}
	return SandboxOf(id)
}

// activity goes by the record alone. Only the entity knows of a prompt that is not yet sent.
func (c Conversation) activity() (activity sandbox.Activity, failure string) {
	switch {
	case c.Sent != nil:
		return sandbox.ActivityWorking, ""
	case c.Unsent != "":
		return sandbox.ActivityFailed, c.Unsent
	case c.Turns == 0:
		return sandbox.ActivityIdle, ""
	case c.HasSummary() && c.Summary.Last.StopReason != sandbox.EndTurn:
		return sandbox.ActivityFailed, c.Summary.Error
	default:
		return sandbox.ActivityDone, ""
	}
}

func (c Conversation) lastTurn() *sandbox.LastTurn {
	if c.Turns == 0 || !c.HasSummary() {
		return nil
	}
	return &c.Summary.Last
}

func (c Conversation) liveTurn() *sandbox.LiveTurn {
	if c.Sent == nil {
		return nil
	}
	return &sandbox.LiveTurn{StartedAt: c.Sent.StartedAt, Title: c.Sent.Title}
}
