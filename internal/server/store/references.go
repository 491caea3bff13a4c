package store

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
)

// references is the set of a sandbox's objects that its records refer to, and that tidying must keep.
type references struct {
	box Box
	// paths has keys, and folders with no slash at the end. A folder stands for the objects directly in it.
	paths map[string]bool
}

// findReferences reads the records of a sandbox's conversations and turns, and returns all that
// they, the sandbox's record and the checkpoints refer to.
func (b Box) findReferences(
	ctx context.Context, record records.Sandbox, checkpoints []records.Checkpoint,
) (references, error) {
	refs := references{box: b, paths: map[string]bool{}}
	for _, c := range checkpoints {
		refs.addLayers(Workspace, c.Layers)
		refs.addLayers(Workspace, c.Before)
		refs.addLineage(c.Lineage)
	}
	if err := refs.addBases(ctx, record); err != nil {
		return references{}, err
	}
	for _, id := range slices.Concat(record.Settings.Files(), record.Wanted().Files()) {
		refs.add(b.key(Files, id))
	}
	if record.Install != nil {
		refs.addLayers(Workspace, record.Install.Layers())
	}
	for _, run := range record.SetupRuns {
		refs.add(b.key(SetupLogs, run))
		refs.add(b.serverLogKey(run))
	}
	conversations, err := b.Conversations(ctx)
	if err != nil {
		return references{}, err
	}
	for _, c := range conversations {
		if err := refs.addConversation(ctx, c); err != nil {
			return references{}, err
		}
	}
	return refs, nil
}

func (r references) has(key string) bool { return r.paths[key] || r.paths[path.Dir(key)] }

func (r references) add(keyOrFolder string) { r.paths[keyOrFolder] = true }

func (r references) addLayers(kind Kind, snapshot checkpoint.Snapshot) {
	for _, layer := range snapshot {
		if layer.Install != "" {
			r.add(r.box.key(kindInstallPins, layer.Install))
		} else {
			r.add(r.box.key(kind, layer.ID))
		}
	}
}

func (r references) addLineage(lineage records.Lineage) {
	r.addLayers(Workspace, lineage.Start)
	r.addPoints(lineage.Branchings)
}

func (r references) addPoints(points []records.Point) {
	for _, point := range points {
		r.addLayers(Workspace, point.Layers)
	}
}

// addBases adds what the next checkpoint, and the next apply or sync of each working tree, start from.
func (r references) addBases(ctx context.Context, record records.Sandbox) error {
	filling, err := r.box.Filling(ctx, record)
	if err != nil {
		return err
	}
	r.add(r.box.fillingKey(record))
	r.addLayers(Workspace, filling.Layers)
	r.addLineage(filling.Lineage)

	trees, err := r.box.WorkingTrees(ctx)
	for _, tree := range trees {
		for _, pull := range tree.Pulls {
			r.addPoints(pull.Points)
		}
		for _, mark := range tree.Marks {
			r.addLayers(Workspace, mark.Base.Snapshot())
		}
	}
	return err
}

func (r references) addConversation(ctx context.Context, c records.Conversation) error {
	r.add(r.box.conversationKey(c.Name))
	r.addLayers(Sessions, c.Session.Layers)
	if c.Sent != nil {
		if err := r.addLiveTurn(ctx, c); err != nil {
			return err
		}
	}
	turns, err := r.box.Turns(ctx, c, 1, c.Turns)
	if err != nil {
		return err
	}
	for i, turn := range turns {
		r.add(r.box.turnKey(c, i+1))
		r.add(r.box.key(kindTranscripts, turn.Transcript))
		r.addLayers(Sessions, turn.Session.Layers)
	}
	return nil
}

func (r references) addLiveTurn(ctx context.Context, c records.Conversation) error {
	session, err := r.box.LiveSession(ctx, c)
	if err != nil {
		return err
	}
	r.add(r.box.liveFolder(c))
	r.add(strings.TrimSuffix(r.box.liveEventsPrefix(c), "/"))
	r.addLayers(Sessions, session.Layers)
	r.addLayers(Workspace, c.Sent.Before)
	return nil
}
