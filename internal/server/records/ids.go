package records

import (
	"crypto/rand"
	"encoding/hex"
	"strings"

	"github.com/google/uuid"
)

// ConversationID returns a UUID that starts with its sandbox's id, so that it can be found by the UUID alone.
func ConversationID(sandboxID string, unique uuid.UUID) string {
	_, _ = hex.Decode(unique[:8], []byte(sandboxID)) // A sandbox's id is the first half of a UUID, in hex.
	return unique.String()
}

// SandboxOf returns the id of a conversation's sandbox.
func SandboxOf(conversation uuid.UUID) string { return hex.EncodeToString(conversation[:8]) }

// NewID returns a random id.
func NewID() string { return strings.ToLower(rand.Text()[:20]) }
