package records

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"strings"

	"github.com/google/uuid"
)

// ConversationID returns a UUID that starts with its sandbox's id, so that it can be found by the UUID alone.
func ConversationID(sandboxID string, unique uuid.UUID) string {
	_, _ = hex.Decode(unique[:8], []byte(sandboxID)) // a sandbox's id is the first half of a UUID
	return unique.String()
}

// SandboxOf returns the id of a conversation's sandbox.
func SandboxOf(conversation uuid.UUID) string { return hex.EncodeToString(conversation[:8]) }

// NewID returns a random id.
func NewID() string { return strings.ToLower(rand.Text()[:20]) }

// Stamp orders the versions of a record: the highest wins. Workflow code assigns it, so a late
// write from an attempt that timed out lands below newer state. The epoch is an operation's start
// in microseconds, or one more than the record's if that is later.
type Stamp struct {
	Epoch int64 `json:"epoch"`
	Seq   int   `json:"seq"`
}

// Compare orders two stamps.
func (s Stamp) Compare(other Stamp) int {
	return cmp.Or(cmp.Compare(s.Epoch, other.Epoch), cmp.Compare(s.Seq, other.Seq))
}

// Receipt is the outcome of a request, kept so that the request is not run twice.
type Receipt[Result any] struct {
	Digest string `json:"digest"`
	Result Result `json:"result"`
}
