package records

import (
	"fmt"
	"slices"

	"github.com/respawn/respawn/sandbox"
)

// Trial marks a sandbox as made by a try, a bisect or a run, and a request as part of one.
type Trial struct {
	sandbox.Trial
	// ID tells the trial from any other, even one with the same request id.
	ID string `json:"id"`
	// Base is set for a try.
	Base TryBase `json:"base,omitzero"`
}

// IsZero reports whether there is no trial.
func (t Trial) IsZero() bool { return t.ID == "" }

// TrialNamePrefix starts the names of the sandboxes that a trial makes from another. It leaves room for a number.
func TrialNamePrefix(kind sandbox.TrialKind, original string) string {
	return fmt.Sprintf("%.36s-%s", original, kind)
}

// TryBase is what the attempts of a try start from.
type TryBase struct {
	SandboxID string `json:"sandbox_id"`
	// Conversation is the original's name, which a rewind or an adoption may have given to another id since.
	Conversation   string `json:"conversation"`
	ConversationID string `json:"conversation_id"`
	Turns          int    `json:"turns"`
	// Checkpoint has the same id in the original's sandbox and in each attempt.
	Checkpoint string `json:"checkpoint"`
}

// AgentSpan says that a conversation's turns up to Through, after those of earlier spans, had another agent or model.
type AgentSpan struct {
	Through int           `json:"through"`
	Agent   sandbox.Agent `json:"agent,omitzero"`
	Model   string        `json:"model,omitempty"`
}

// WithAgentOfTurn returns the conversation with the agent and the model that it had at turn n.
func (c Conversation) WithAgentOfTurn(n int) Conversation {
	i := slices.IndexFunc(c.EarlierAgents, func(span AgentSpan) bool { return n <= span.Through })
	if i < 0 {
		return c
	}
	c.Agent = c.EarlierAgents[i].Agent
	c.Model = c.EarlierAgents[i].Model
	c.EarlierAgents = slices.Clip(c.EarlierAgents[:i])
	return c
}
