package guest

import (
	"context"
	"io"

	"github.com/respawn/respawn/internal/guestapi"
)

func (s *server) unpack(ctx context.Context, in guestapi.UnpackInput, layers io.Reader) (guestapi.None, error) {
	if in.Tree.Conversation != "" {
		return guestapi.None{}, s.conversation(in.Tree.Conversation).unpackSession(ctx, in, layers)
	}
	return guestapi.None{}, s.unpackWorkspace(ctx, in, layers)
}

func (s *server) unpackWorkspace(ctx context.Context, in guestapi.UnpackInput, layers io.Reader) error {
	defer s.freeMemory.Reset(freeMemoryAfter)
	return s.fillWorkspace(filling{overwrite: in.Overwrite, partial: in.BeforeClone}, func() error {
		tree := s.withProgress(ctx, s.workspaceTree(in.Tree.Exclude))
		if in.WithoutInstall {
			return tree.RestoreWithoutInstall(in.Layers, layers)
		}
		err := tree.Restore(in.Layers, layers)
		if in.Durable {
			writeBack(s.workspaceDir)
		}
		return err
	})
}
