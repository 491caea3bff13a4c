package repo

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os/exec"
	"path/filepath"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guestapi"
)

// Sync gives the project the edits and commits of a sync's upload. It finds every conflict before it changes a file or
// a ref, so an error with sandbox.CodeConflict means that nothing has changed. After one that succeeded, the same
// upload changes nothing.
func Sync(ctx context.Context, dir string, upload io.Reader) (guestapi.Synced, error) {
	blobs, err := changes.NewBlobs()
	if err != nil {
		return guestapi.Synced{}, err
	}
	defer blobs.Close()
	header, err := guestapi.ReadSync(bufio.NewReader(upload), blobs)
	if err != nil {
		return guestapi.Synced{}, err
	}
	project, err := changes.OpenFolder(dir)
	if err != nil {
		return guestapi.Synced{}, err
	}
	defer project.Close()

	conflicts, err := project.Check(header.Edits)
	if err != nil {
		return guestapi.Synced{}, err
	}
	if err := changes.ConflictError(conflicts, ""); err != nil {
		return guestapi.Synced{}, err
	}
	moves, synced, err := planMoves(ctx, dir, header.Repositories, blobs)
	if err != nil {
		return guestapi.Synced{}, err
	}

	if err := project.Write(header.Edits, blobs); err != nil {
		return guestapi.Synced{}, err
	}
	for _, move := range moves {
		if err := move.carryOut(ctx); err != nil {
			return guestapi.Synced{}, err
		}
	}
	return synced, nil
}

func planMoves(
	ctx context.Context, dir string, heads []guestapi.UserHead, blobs changes.Blobs,
) ([]move, guestapi.Synced, error) {
	if _, err := exec.LookPath("git"); err != nil && len(heads) > 0 {
		const notice = "The image has no git, so only files were synced, and no commits."
		return nil, guestapi.Synced{Notices: []string{notice}}, nil
	}
	var moves []move
	var synced guestapi.Synced
	for _, user := range heads {
		repo, err := open(ctx, filepath.Join(dir, string(user.Path)))
		if errors.Is(err, git.ErrNoRepository) {
			continue
		}
		if err != nil {
			return nil, synced, err
		}
		planned, err := planMove(ctx, repo, user, blobs)
		if err != nil {
			return nil, synced, err
		}
		moves = append(moves, planned)
		if planned.to != planned.from || planned.staysApart || planned.switchTo != "" {
			synced.Notices = append(synced.Notices, planned.describe())
		}
	}
	return moves, synced, nil
}
