package guest

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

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
	return s.fillWorkspace(fillOptions{overwrite: in.Overwrite, partial: in.BeforeClone}, func() error {
		tree := s.withProgress(ctx, s.workspaceTree(in.Tree.Exclude))
		if in.WithoutInstall {
			restoreErr := tree.RestoreWithoutInstall(in.Layers, layers)
			// The layers have a marker which says that the install is there.
			return errors.Join(restoreErr, os.RemoveAll(filepath.Join(s.workspaceDir, installMarkerFile)))
		}
		err := tree.Restore(in.Layers, layers)
		if in.Durable {
			writeBack(s.workspaceDir)
		}
		return err
	})
}
