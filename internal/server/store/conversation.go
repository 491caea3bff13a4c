package store

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func (b Box) turnKey(c records.Conversation, n int) string {
	owner := c.ID
	if i := slices.IndexFunc(c.Lineage, func(span records.Span) bool { return n <= span.Through }); i >= 0 {
		owner = c.Lineage[i].Owner
	}
	return fmt.Sprintf("%s/%06d.json", b.key(turns, owner), n)
}

// conversationKey comes from the name, so that a turn reads no other conversation's record.
func (b Box) conversationKey(name string) string { return b.key(conversations, hashed(name)) }

// SaveConversation writes a version of a conversation's record.
func (b Box) SaveConversation(ctx context.Context, c records.Conversation) error {
	return saveVersion(ctx, b.store, b.conversationKey(c.Name)+"/", c.Stamp, c)
}

// Conversations returns the sandbox's conversations, oldest first.
func (b Box) Conversations(ctx context.Context) ([]records.Conversation, error) {
	all, err := b.conversationsUnder(ctx, b.prefix(conversations))
	slices.SortStableFunc(all, func(x, y records.Conversation) int { return x.CreatedAt.Compare(y.CreatedAt) })
	return all, err
}

// Conversation returns one of the sandbox's conversations.
func (b Box) Conversation(ctx context.Context, ref sandbox.Ref) (records.Conversation, error) {
	found, err := b.conversationsUnder(ctx, b.conversationKey(ref.Name())+"/")
	if err != nil {
		return records.Conversation{}, err
	}
	if c := records.FindConversation(found, ref); c != nil {
		return *c, nil
	}
	return records.Conversation{}, records.ErrNoConversation(ref)
}

func (b Box) conversationsUnder(ctx context.Context, prefix string) ([]records.Conversation, error) {
	all, err := superseded(func() ([]records.Conversation, error) {
		versions, err := b.store.list(ctx, prefix)
		if err != nil {
			return nil, err
		}
		newest := slices.CompactFunc(versions, func(x, y object) bool { return path.Dir(x.key) == path.Dir(y.key) })
		return inParallel(newest, func(o object) (records.Conversation, error) { return read[records.Conversation](ctx, b.store, o.key) })
	})
	return slices.DeleteFunc(all, func(c records.Conversation) bool { return c.Removed }), err
}

// SaveTurn writes the record of one of a conversation's own turns.
func (b Box) SaveTurn(ctx context.Context, c records.Conversation, turn records.Turn) error {
	return write(ctx, b.store, b.turnKey(c, turn.Turn.Turn), turn)
}

// Turn returns the record of a turn.
func (b Box) Turn(ctx context.Context, c records.Conversation, n int) (records.Turn, error) {
	if c.Turns == 0 {
		return records.Turn{}, sandbox.CodeNotFound.Errorf("conversation %q has no turns yet", c.Name)
	}
	if n < 1 || n > c.Turns {
		return records.Turn{}, sandbox.CodeNotFound.Errorf("conversation %q has no turn %d; it has %d", c.Name, n, c.Turns)
	}
	turn, err := read[records.Turn](ctx, b.store, b.turnKey(c, n))
	turn.Origin = cmp.Or(turn.Origin, sandbox.OriginPrompt)
	return turn, err
}

// Turns returns the records of the turns from first to last.
func (b Box) Turns(ctx context.Context, c records.Conversation, first, last int) ([]records.Turn, error) {
	var numbers []int
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return inParallel(numbers, func(n int) (records.Turn, error) { return b.Turn(ctx, c, n) })
}
