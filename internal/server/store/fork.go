package store

import (
	"context"
	"errors"
	"slices"

	"github.com/respawn/respawn/internal/server/records"
)

// Branch returns c with the first turns of a parent, shared and not copied, and the session blob
// that knows no later ones.
func (b Box) Branch(ctx context.Context, c, parent records.Conversation, turns int) (records.Conversation, error) {
	if turns == 0 {
		return c, nil
	}
	last, err := b.Turn(ctx, parent, turns)
	c.Turns, c.Lineage, c.Session = turns, parent.Through(turns), last.Session
	c.Edited = slices.DeleteFunc(slices.Clone(parent.Edited), func(n int) bool { return n > turns })
	if turns == parent.Turns { // its blob may have been made up since
		c.Session = parent.Session
	}
	return c, err
}

// CopyTurns brings the records of turns over from another sandbox, with their transcripts and
// session blobs, as the first turns of c. A damaged blob stays damaged, and a load falls back.
func (b Box) CopyTurns(ctx context.Context, from Box, c records.Conversation, history []records.Turn) error {
	type part struct {
		kind Kind
		id   string
	}
	var parts []part
	seen := map[part]bool{}
	for _, turn := range history {
		own := []part{{transcripts, turn.Transcript}}
		for _, layer := range turn.Session.Layers {
			own = append(own, part{Sessions, layer.ID})
		}
		for _, p := range own {
			if !seen[p] {
				seen[p], parts = true, append(parts, p)
			}
		}
	}
	_, err := inParallel(parts, func(p part) (struct{}, error) {
		if err := b.Copy(ctx, from, p.kind, p.id); p.kind != Sessions || !errors.Is(err, ErrDamaged) {
			return struct{}{}, err
		}
		return struct{}{}, nil
	})
	if err != nil {
		return err
	}
	_, err = inParallel(history, func(turn records.Turn) (struct{}, error) { return struct{}{}, b.SaveTurn(ctx, c, turn) })
	return err
}

// CopyCheckpoint brings a checkpoint over from another sandbox.
func (b Box) CopyCheckpoint(ctx context.Context, from Box, c records.Checkpoint) error {
	layers := slices.Clone(c.Layers)
	for _, layer := range c.Before {
		if !slices.Contains(layers, layer) {
			layers = append(layers, layer)
		}
	}
	for _, layer := range layers {
		if err := b.Copy(ctx, from, Workspace, layer.ID); err != nil {
			return err
		}
	}
	c.Bytes = layers.Size()
	return b.SaveCheckpoint(ctx, c)
}
