package records

import (
	"cmp"
	"time"
)

// Swap is the part of an [Intent] from which a saga that points a name at another conversation can be taken back.
type Swap struct {
	// Outgoing is the conversation that had the name, and KeptAs the name that it gets.
	Outgoing Conversation `json:"outgoing"`
	KeptAs   string       `json:"kept_as"`
	// Checkpoint has the files as they were. It is "" if the saga leaves them alone.
	Checkpoint string `json:"checkpoint,omitempty"`
}

// Apply returns the two conversations as they are after the swap. The incoming one takes the outgoing one's name and
// its place in the tree, and that becomes a fork of it with which it shares some first turns.
func (s Swap) Apply(incoming Conversation, sharedTurns int, now time.Time) (named, kept Conversation) {
	named = incoming
	named.Name = s.Outgoing.Name
	named.Parent = s.Outgoing.Parent
	named.ForkedAt = min(s.Outgoing.ForkedAt, sharedTurns)
	named.CreatedAt = s.Outgoing.CreatedAt

	kept = s.Outgoing
	kept.Name = s.KeptAs
	kept.FormerName = cmp.Or(s.Outgoing.FormerName, s.Outgoing.Name)
	kept.Parent = incoming.ID
	kept.ForkedAt = sharedTurns
	kept.CreatedAt = now
	return named, kept
}

// IsSwapping reports whether the sandbox's names and files may be halfway through a [Swap].
func (r Sandbox) IsSwapping() bool { return r.Intent != nil && r.Intent.Swap != nil }
