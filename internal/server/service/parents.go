package service

import (
	"context"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// nameParents sets each conversation's ParentName, in place. A record has only its parent's id, since a name can pass
// to another conversation.
func (s *Service) nameParents(ctx context.Context, views []sandbox.Sandbox) {
	refs := map[string]string{}
	// isKnown has the ids of the sandboxes whose conversations are in refs.
	isKnown := map[string]bool{}
	learn := func(view sandbox.Sandbox) {
		for _, c := range view.Conversations {
			refs[c.ID] = sandbox.Ref{Sandbox: view.Name, Conversation: c.Name}.String()
		}
	}
	for _, view := range views {
		isKnown[view.ID] = true
		learn(view)
	}
	for _, view := range views {
		for i, c := range view.Conversations {
			if id := records.SandboxOfID(c.Parent); id != "" && !isKnown[id] {
				isKnown[id] = true
				learn(s.storedView(ctx, id))
			}
			view.Conversations[i].ParentName = refs[c.Parent]
		}
	}
}

// storedView returns as much of a sandbox as can be read, which is nothing for one that was removed.
func (s *Service) storedView(ctx context.Context, id string) sandbox.Sandbox {
	record := s.findByID(ctx, id)
	if record == nil {
		return sandbox.Sandbox{}
	}
	conversations, _ := s.Store.Box(id).Conversations(ctx) // A parent that cannot be read goes unnamed.
	return record.View(conversations)
}
