package engine

import (
	"context"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// getSpecImage returns the id of the image that a sandbox's spec names. A user may not name a snapshot or an install,
// which has the files of someone's sandbox. It is the id that is checked, since an image has many names.
func (e *Engine) getSpecImage(ctx context.Context, record records.Sandbox, progress func(string)) (string, error) {
	name := record.Settings.Spec.Image
	id, err := e.getImage(forImageOf(ctx, record), name, progress)
	if err != nil || !record.Owner.Restricted || name == "" {
		return id, err
	}
	isMade, err := e.Runtime.IsMadeImage(ctx, id)
	if err != nil {
		return "", err
	}
	if isMade {
		return "", sandbox.CodeInvalid.Errorf("image: %q was made of a sandbox, so a user's spec cannot name it", name)
	}
	return id, nil
}
