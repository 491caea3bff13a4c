package store

import (
	"cmp"
	"context"
	"fmt"
	"path"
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
	Sent *Sent `json:"sent,omitempty"`

	// Last is how the agent was left by the last turn, which ran in the sandbox's boot Boot.
	Last Loaded `json:"last,omitzero"`
	Boot int64  `json:"boot,omitempty"`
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

// Sent is written before a prompt is sent, so that it is never sent twice.
type Sent struct {
	Request string `json:"request"`
	Digest  string `json:"digest"`
	// Prompt is the upload that holds it.
	Prompt    string              `json:"prompt"`
	Title     string              `json:"title"`
	Loaded    Loaded              `json:"loaded"`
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

// Runs returns the agent and the model that the conversation runs on under a spec. The spec's
// model means nothing to another agent.
func (c Conversation) Runs(spec sandbox.Spec) (sandbox.Agent, string) {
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

func (b Box) turnKey(c Conversation, n int) string {
	owner := c.ID
	if i := slices.IndexFunc(c.Lineage, func(span Span) bool { return n <= span.Through }); i >= 0 {
		owner = c.Lineage[i].Owner
	}
	return fmt.Sprintf("%s/%06d.json", b.key(turns, owner), n)
}

// conversationKey comes from the name, so that a turn reads no other conversation's record.
func (b Box) conversationKey(name string) string { return b.key(conversations, hashed(name)) }

// SaveConversation writes a version of a conversation's record.
func (b Box) SaveConversation(ctx context.Context, c Conversation) error {
	return saveVersion(ctx, b.store, b.conversationKey(c.Name)+"/", c.Stamp, c)
}

// Conversations returns the sandbox's conversations, oldest first.
func (b Box) Conversations(ctx context.Context) ([]Conversation, error) {
	all, err := b.conversationsUnder(ctx, b.prefix(conversations))
	slices.SortStableFunc(all, func(x, y Conversation) int { return x.CreatedAt.Compare(y.CreatedAt) })
	return all, err
}

// Conversation returns one of the sandbox's conversations.
func (b Box) Conversation(ctx context.Context, ref sandbox.Ref) (Conversation, error) {
	found, err := b.conversationsUnder(ctx, b.conversationKey(ref.Name())+"/")
	if err != nil {
		return Conversation{}, err
	}
	if c := Named(found, ref); c != nil {
		return *c, nil
	}
	return Conversation{}, ErrNoConversation(ref)
}

func (b Box) conversationsUnder(ctx context.Context, prefix string) ([]Conversation, error) {
	all, err := superseded(func() ([]Conversation, error) {
		versions, err := b.store.list(ctx, prefix)
		if err != nil {
			return nil, err
		}
		newest := slices.CompactFunc(versions, func(x, y object) bool { return path.Dir(x.key) == path.Dir(y.key) })
		return inParallel(newest, func(o object) (Conversation, error) { return read[Conversation](ctx, b.store, o.key) })
	})
	return slices.DeleteFunc(all, func(c Conversation) bool { return c.Removed }), err
}

// Named picks a conversation from its sandbox's, or returns nil.
func Named(all []Conversation, ref sandbox.Ref) *Conversation {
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

// SaveTurn writes the record of one of a conversation's own turns.
func (b Box) SaveTurn(ctx context.Context, c Conversation, turn Turn) error {
	return write(ctx, b.store, b.turnKey(c, turn.Turn.Turn), turn)
}

// Turn returns the record of a turn.
func (b Box) Turn(ctx context.Context, c Conversation, n int) (Turn, error) {
	if c.Turns == 0 {
		return Turn{}, sandbox.CodeNotFound.Errorf("conversation %q has no turns yet", c.Name)
	}
	if n < 1 || n > c.Turns {
		return Turn{}, sandbox.CodeNotFound.Errorf("conversation %q has no turn %d; it has %d", c.Name, n, c.Turns)
	}
	turn, err := read[Turn](ctx, b.store, b.turnKey(c, n))
	turn.Origin = cmp.Or(turn.Origin, sandbox.OriginPrompt)
	return turn, err
}

// Turns returns the records of the turns from first to last.
func (b Box) Turns(ctx context.Context, c Conversation, first, last int) ([]Turn, error) {
	var numbers []int
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return inParallel(numbers, func(n int) (Turn, error) { return b.Turn(ctx, c, n) })
}
