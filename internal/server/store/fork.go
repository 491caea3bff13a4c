package store

import (
	"context"
	"errors"
	"slices"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
)

// Branch returns c with the first turns of a parent, which it shares and does not copy, and with the
// newest session blob that knows no later turn.
func (b Box) Branch(ctx context.Context, c, parent records.Conversation, turns int) (records.Conversation, error) {
	if turns == 0 {
		return c, nil
	}
	lastShared, err := b.Turn(ctx, parent, turns)
	c.Turns = turns
	c.Lineage = parent.LineageThrough(turns)
	c.Imported = parent.Imported.Through(turns)
	c.Edited = slices.DeleteFunc(slices.Clone(parent.Edited), func(n int) bool { return n > turns })
	c.Session = lastShared.Session
	c.Summary = b.summaryAt(ctx, lastShared)
	if turns == parent.Turns {
		// The parent's blob may have been brought up to date since its last turn was recorded.
		c.Session = parent.Session
	}
	return c, err
}

// CopyTurns brings the records of turns over from another sandbox, with their transcripts and
// session blobs, as the first turns of c. A session blob that is damaged is left out, so an agent
// that needs it falls back on the transcript.
func (b Box) CopyTurns(ctx context.Context, from Box, c records.Conversation, history []records.Turn) error {
	err := doInParallel(objectsOfTurns(history), func(ref objectRef) error {
		err := b.Copy(ctx, from, ref.kind, ref.id)
		if ref.kind == Sessions && errors.Is(err, ErrDamaged) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return doInParallel(history, func(turn records.Turn) error { return b.SaveTurn(ctx, c, turn) })
}

// objectRef names an object within its sandbox.
type objectRef struct {
	kind Kind
	id   string
}

// objectsOfTurns returns the transcripts and the session layers that turns refer to, each once.
func objectsOfTurns(turns []records.Turn) []objectRef {
	var refs []objectRef
	seen := map[objectRef]bool{}
	add := func(kind Kind, id string) {
		ref := objectRef{kind: kind, id: id}
		if !seen[ref] {
			seen[ref] = true
			refs = append(refs, ref)
		}
	}
	for _, turn := range turns {
		add(kindTranscripts, turn.Transcript)
		for _, layer := range turn.Session.Layers {
			add(Sessions, layer.ID)
		}
	}
	return refs
}

// CopyCheckpoint brings a checkpoint over from another sandbox, as the first of a line of its own. Each working tree
// keeps the base that it has for that checkpoint.
func (b Box) CopyCheckpoint(ctx context.Context, from Box, source records.Checkpoint) error {
	trees, err := from.WorkingTrees(ctx)
	if err != nil {
		return err
	}
	copied := source
	copied.Lineage = records.Lineage{Start: source.Lineage.Start, Line: b.id}
	bases := source.Lineage.Start
	for i, tree := range trees {
		base := tree.BaseFor(source)
		bases = bases.Union(base.Snapshot())
		trees[i] = records.WorkingTree{ID: tree.ID}.WithBase(copied, base)
	}

	needed := source.Layers.Union(source.Before)
	if err := b.takeLayers(ctx, from, needed.Union(bases), needed); err != nil {
		return err
	}
	save := func(tree records.WorkingTree) error { return b.SaveWorkingTree(ctx, tree) }
	if err := doInParallel(trees, save); err != nil {
		return err
	}
	copied.Bytes = needed.Union(bases).WithoutInstall().Size()
	return b.SaveCheckpoint(ctx, copied)
}

// takeLayers passes over a layer that is damaged and not needed. A command that reads it says so.
func (b Box) takeLayers(ctx context.Context, from Box, layers, needed checkpoint.Snapshot) error {
	for _, layer := range layers {
		err := b.takeLayer(ctx, from, layer)
		if err != nil && (slices.Contains(needed, layer) || !errors.Is(err, ErrDamaged)) {
			return err
		}
	}
	return nil
}

// takeLayer gives the sandbox a layer of another's workspace. An install's is shared, and so only pinned.
func (b Box) takeLayer(ctx context.Context, from Box, layer checkpoint.Layer) error {
	if layer.Install != "" {
		return b.PinInstall(ctx, layer.Install)
	}
	return b.Copy(ctx, from, Workspace, layer.ID)
}

// Copy brings an object over from another sandbox.
func (b Box) Copy(ctx context.Context, from Box, kind Kind, id string) error {
	return b.store.copy(ctx, b.key(kind, id), from.key(kind, id))
}

// CopyTranscript brings a turn's transcript over, if it is another sandbox's.
func (b Box) CopyTranscript(ctx context.Context, from Box, turn records.Turn) error {
	if from == b {
		return nil
	}
	return b.Copy(ctx, from, kindTranscripts, turn.Transcript)
}
