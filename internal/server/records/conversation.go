package records

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// Conversation is one version of a conversation's record.
type Conversation struct {
	Stamp    Stamp  `json:"stamp"`
	ID       string `json:"id"`
	Name     string `json:"name"`
	Title    string `json:"title,omitempty"`
	Parent   string `json:"parent,omitempty"`
	ForkedAt int    `json:"forked_at,omitempty"`
	// FormerName is the name that the conversation had until a [Swap] gave that to another.
	FormerName string `json:"former_name,omitempty"`
	// Agent and Model are set where the conversation does not follow the spec.
	Agent sandbox.Agent `json:"agent,omitzero"`
	Model string        `json:"model,omitempty"`
	// EarlierAgents is set once the conversation has adopted an attempt of another agent or model.
	EarlierAgents []AgentSpan `json:"earlier_agents,omitempty"`

	Turns int `json:"turns"`
	// Summary is what a listing shows of those turns. See [Conversation.HasSummary].
	Summary Summary `json:"summary,omitzero"`
	// Unsent says why the last prompt did not reach the agent, until a later one does.
	Unsent string `json:"unsent,omitempty"`
	// Lineage says under which other conversations the first turns are stored. A fork in the same
	// sandbox shares them and copies nothing.
	Lineage []Span `json:"lineage,omitempty"`
	// Imported is set if the first turns ran on another machine.
	Imported Imported `json:"imported,omitzero"`
	// Edited lists the turns that hold text that a user wrote into a fork.
	Edited  []int       `json:"edited,omitempty"`
	Session SessionBlob `json:"session,omitzero"`
	// Sent is the turn that may have reached the agent and is not recorded yet.
	Sent *SentTurn `json:"sent,omitempty"`

	// LastLoaded is how the agent was loaded for the last turn.
	LastLoaded LoadedAgent `json:"last,omitzero"`
	// Boot is what [Sandbox.Boot] was in the last turn. While the two are equal, Last still holds.
	Boot int64 `json:"boot,omitempty"`
	// TerminalBoot is what [Sandbox.Boot] was when the agent's own terminal was last opened.
	TerminalBoot int64 `json:"terminal_boot,omitempty"`
	// TerminalBy is the name of the token that opened it.
	TerminalBy string `json:"terminal_by,omitempty"`
	// ToldThrough is the epoch up to which the agent has had the sandbox's notices.
	ToldThrough int64 `json:"told,omitempty"`
	// Notice is a notice for this conversation's agent alone.
	Notice string `json:"notice,omitempty"`
	// Removed marks a version that only keeps a late write from bringing the conversation back.
	Removed   bool      `json:"removed,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Imported says how many of a conversation's first turns came from a session file, and in which folder they ran.
type Imported struct {
	Turns  int    `json:"turns"`
	Folder string `json:"folder,omitempty"`
}

// Through returns the same of a fork that has only the first n turns.
func (i Imported) Through(n int) Imported {
	i.Turns = min(i.Turns, n)
	return i
}

// Has reports whether turn n is one of them.
func (i Imported) Has(n int) bool { return n >= 1 && n <= i.Turns }

// Span says that the turns up to Through, after those of earlier spans, are stored under Owner.
type Span struct {
	Owner   string `json:"owner"`
	Through int    `json:"through"`
}

// AgentAndModel returns the agent and the model that the conversation runs on under a spec. The spec's
// model means nothing to another agent.
func (c Conversation) AgentAndModel(spec sandbox.Spec) (sandbox.Agent, string) {
	if c.Agent.IsZero() || c.Agent.String() == spec.Agent.String() {
		return spec.Agent, cmp.Or(c.Model, spec.Model)
	}
	return c.Agent, c.Model
}

// OwnerOfTurn returns the id of the conversation that turn n is stored under.
func (c Conversation) OwnerOfTurn(n int) string {
	for _, span := range c.Lineage {
		if n <= span.Through {
			return span.Owner
		}
	}
	return c.ID
}

// LineageThrough returns the lineage of a fork that shares the first n turns.
func (c Conversation) LineageThrough(n int) []Span {
	spans := append(slices.Clip(c.Lineage), Span{Owner: c.ID, Through: c.Turns})
	var lineage []Span
	covered := 0
	for _, span := range spans {
		span.Through = min(span.Through, n)
		if span.Through > covered {
			lineage = append(lineage, span)
			covered = span.Through
		}
	}
	return lineage
}

// FindConversation picks a conversation from its sandbox's, or returns nil.
func FindConversation(all []Conversation, ref sandbox.Ref) *Conversation {
	for i := range all {
		if all[i].Name == ref.Name() {
			return &all[i]
		}
	}
	return nil
}

// FreeName returns a name such as main-dropped-1 that none of a sandbox's conversations has.
func FreeName(all []Conversation, name, suffix string) string {
	// The name is cut, so that the whole stays within the limit on names.
	prefix := fmt.Sprintf("%.*s-%s-", 40-len(suffix), name, suffix)
	for n := 1; ; n++ {
		free := sandbox.Ref{Conversation: prefix + strconv.Itoa(n)}
		if FindConversation(all, free) == nil {
			return free.Conversation
		}
	}
}

// ErrNoConversation is the error for a conversation that its sandbox does not have.
func ErrNoConversation(ref sandbox.Ref) error {
	return sandbox.CodeNotFound.Errorf("there is no conversation %q; see: respawn status %s", ref, ref.Sandbox)
}

// LastUsed returns the conversation that was prompted or made last. There must be one.
func LastUsed(all []Conversation) Conversation {
	return slices.MaxFunc(all, func(a, b Conversation) int { return a.UpdatedAt.Compare(b.UpdatedAt) })
}
