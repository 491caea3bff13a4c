package records

import (
	"cmp"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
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
	// Agent and Model are set where the conversation does not follow the spec.
	Agent sandbox.Agent `json:"agent,omitzero"`
	Model string        `json:"model,omitempty"`

	Turns int `json:"turns"`
	// Lineage says whose the first turns are. A fork shares them and copies nothing.
	Lineage []Span `json:"lineage,omitempty"`
	// Edited lists the turns that hold text that a user wrote into a fork.
	Edited  []int       `json:"edited,omitempty"`
	Session SessionBlob `json:"session,omitzero"`
	// Sent is the turn that may have reached the agent and is not recorded yet.
	Sent *SentTurn `json:"sent,omitempty"`

	// Last is how the agent was left by the last turn, which ran in the sandbox's boot Boot.
	Last LoadedAgent `json:"last,omitzero"`
	Boot int64       `json:"boot,omitempty"`
	// Told is the epoch up to which the agent has had the sandbox's notices. Notice is one for it alone.
	Told   int64  `json:"told,omitempty"`
	Notice string `json:"notice,omitempty"`
	// Removed marks a version that only keeps a late write from bringing the conversation back.
	Removed   bool      `json:"removed,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// Span says that the turns up to Through, after those of earlier spans, are stored under Owner.
type Span struct {
	Owner   string `json:"owner"`
	Through int    `json:"through"`
}

// SessionBlob is the agent's own session files, as of the last turn that they cover.
type SessionBlob struct {
	guestapi.Session
	Layers checkpoint.Snapshot `json:"layers"`
}

// SentTurn is written before a prompt is sent, so that it is never sent twice.
type SentTurn struct {
	Request string `json:"request"`
	Digest  string `json:"digest"`
	// Prompt is the upload that holds it.
	Prompt    string              `json:"prompt"`
	Title     string              `json:"title"`
	Loaded    LoadedAgent         `json:"loaded"`
	Before    checkpoint.Snapshot `json:"before,omitempty"`
	StartedAt time.Time           `json:"started_at"`
	// Origin is set for a turn that no prompt began. That has no Prompt, and nothing is sent.
	Origin sandbox.Origin `json:"origin,omitempty"`
}

// Turn is the record of a turn. Its events are in the transcript that it names.
type Turn struct {
	sandbox.Turn
	Transcript string `json:"transcript"`
	// Session is the newest blob that knows nothing after this turn.
	Session SessionBlob `json:"session,omitzero"`
}

// AgentAndModel returns the agent and the model that the conversation runs on under a spec. The spec's
// model means nothing to another agent.
func (c Conversation) AgentAndModel(spec sandbox.Spec) (sandbox.Agent, string) {
	if c.Agent.IsZero() || c.Agent.String() == spec.Agent.String() {
		return spec.Agent, cmp.Or(c.Model, spec.Model)
	}
	return c.Agent, c.Model
}

// Through returns the lineage of a fork that shares the first n turns.
func (c Conversation) Through(n int) []Span {
	var lineage []Span
	for _, span := range append(slices.Clip(c.Lineage), Span{c.ID, c.Turns}) {
		if span.Through = min(span.Through, n); span.Through > 0 && (lineage == nil || span.Through > lineage[len(lineage)-1].Through) {
			lineage = append(lineage, span)
		}
	}
	return lineage
}

// FindConversation picks a conversation from its sandbox's, or returns nil.
func FindConversation(all []Conversation, ref sandbox.Ref) *Conversation {
	if i := slices.IndexFunc(all, func(c Conversation) bool { return c.Name == ref.Name() }); i >= 0 {
		return &all[i]
	}
	return nil
}

// ErrNoConversation is the error for a conversation that its sandbox does not have.
func ErrNoConversation(ref sandbox.Ref) error {
	return sandbox.CodeNotFound.Errorf("there is no conversation %q; see: respawn status %s", ref, ref.Sandbox)
}

// LastUsed returns the conversation that was prompted or made last. There must be one.
func LastUsed(all []Conversation) Conversation {
	return slices.MaxFunc(all, func(a, b Conversation) int { return a.UpdatedAt.Compare(b.UpdatedAt) })
}
