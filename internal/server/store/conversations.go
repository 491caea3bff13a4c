package store

import (
	"context"
	"path"
	"slices"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// conversationKey comes from the name, so that a turn reads no other conversation's record.
func (b Box) conversationKey(name string) string { return b.key(kindConversations, hashed(name)) }

// SaveConversation writes a version of a conversation's record.
func (b Box) SaveConversation(ctx context.Context, c records.Conversation) error {
	return saveVersion(ctx, b.store, b.conversationKey(c.Name)+"/", c.Stamp, c)
}

// Conversations returns the sandbox's conversations, oldest first.
func (b Box) Conversations(ctx context.Context) ([]records.Conversation, error) {
	all, err := b.conversationsUnder(ctx, b.prefix(kindConversations))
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

// ConversationByID returns one of the sandbox's conversations, whatever name it has by now.
func (b Box) ConversationByID(ctx context.Context, id string) (records.Conversation, error) {
	all, err := b.Conversations(ctx)
	if err != nil {
		return records.Conversation{}, err
	}
	if i := slices.IndexFunc(all, func(c records.Conversation) bool { return c.ID == id }); i >= 0 {
		return all[i], nil
	}
	return records.Conversation{}, sandbox.CodeNotFound.Errorf("the conversation was removed meanwhile")
}

// conversationsUnder returns the newest version of each conversation under a prefix, less those that were removed.
func (b Box) conversationsUnder(ctx context.Context, prefix string) ([]records.Conversation, error) {
	all, err := retryIfSuperseded(func() ([]records.Conversation, error) {
		versions, err := b.store.list(ctx, prefix)
		if err != nil {
			return nil, err
		}
		// Each conversation has a folder, in which its newest version is listed first.
		newest := slices.CompactFunc(versions, func(x, y object) bool { return path.Dir(x.key) == path.Dir(y.key) })
		return mapInParallel(newest, func(o object) (records.Conversation, error) {
			return readJSON[records.Conversation](ctx, b.store, o.key)
		})
	})
	return slices.DeleteFunc(all, func(c records.Conversation) bool { return c.Removed }), err
}
