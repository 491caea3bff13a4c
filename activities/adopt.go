package activities

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/server/compare"
	"github.com/respawn/respawn/internal/server/project"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// PlanAdoption reads the original and the winner's files, and finds out whether the original has changed.
func (a *Activities) PlanAdoption(ctx context.Context, in steps.AdoptionInput) (steps.AdoptionPlan, error) {
	box := a.store.Box(in.Record.ID)
	conversations, err := box.Conversations(ctx)
	if err != nil {
		return steps.AdoptionPlan{}, err
	}
	ref := sandbox.Ref{Sandbox: in.Record.Name, Conversation: in.Conversation}
	original := records.FindConversation(conversations, ref)
	if original == nil {
		return steps.AdoptionPlan{}, records.ErrNoConversation(ref)
	}
	newest, err := box.NewestCheckpoint(ctx, in.Record)
	if err != nil {
		return steps.AdoptionPlan{}, err
	}
	winner := in.Winner.Record
	winning, err := a.store.Box(winner.ID).NewestCheckpoint(ctx, winner)
	if err != nil {
		return steps.AdoptionPlan{}, err
	}
	if winning.ID == "" {
		return steps.AdoptionPlan{}, records.ErrNoFiles(winner.Name)
	}

	plan := steps.AdoptionPlan{
		Conversation: *original,
		KeptAs:       records.FreeName(conversations, original.Name, "before-adopt"),
		Changed:      describeNewTurns(conversations, *original, winner.MadeBy.Base),
		Checkpoint:   winning.ID,
		Newest:       newest.ID,
	}
	if plan.Changed == "" {
		if plan.Changed, err = a.describeNewFiles(ctx, in, newest); err != nil {
			return steps.AdoptionPlan{}, err
		}
	}
	plan.Attempts, err = a.sandboxNames(ctx, func(record records.Sandbox) bool { return record.MadeBy == winner.MadeBy })
	return plan, err
}

// describeNewTurns says how a sandbox's conversations have gone on since a try began, or is "".
func describeNewTurns(all []records.Conversation, original records.Conversation, base records.TryBase) string {
	if original.ID != base.ConversationID {
		return "it has been rewound, or has adopted another attempt"
	}
	if original.Turns != base.Turns {
		return fmt.Sprintf("it has gone on to turn %d", original.Turns)
	}
	if i := slices.IndexFunc(all, func(c records.Conversation) bool { return c.Sent != nil }); i >= 0 {
		return fmt.Sprintf("its sandbox has a turn under way, in %s", all[i].Name)
	}
	return ""
}

// describeNewFiles says how the original's project has changed since a try began, or is "". What git ignores, such as
// a server's log, does not count, unless the spec includes it.
func (a *Activities) describeNewFiles(
	ctx context.Context, in steps.AdoptionInput, newest records.Checkpoint,
) (string, error) {
	winnerBox := a.store.Box(in.Winner.Record.ID)
	base, err := winnerBox.Checkpoint(ctx, in.Winner.Record.MadeBy.Base.Checkpoint)
	if err != nil || slices.Equal(base.Layers, newest.Layers) {
		return "", err
	}
	listings, err := compare.ReadListings(ctx,
		compare.In(winnerBox, base.Layers), compare.In(a.store.Box(in.Record.ID), newest.Layers))
	if sandbox.CodeOf(err) != "" {
		return "its files cannot be compared: " + err.Error(), nil
	}
	if err != nil {
		return "", err
	}

	comparison := project.Compare(listings[0], listings[1])
	changed := changes.PathsOf(comparison.Changes)
	for _, path := range changes.PathsOf(comparison.Hidden) {
		_, hiding := listings[1].Hidden(path)
		if hiding == project.InWorktree || path.Matches(in.Record.Settings.Spec.Include) {
			changed = append(changed, path)
		}
	}
	if len(changed) > 0 {
		return "these files differ: " + changes.Name(changed), nil
	}
	if !maps.Equal(localRefs(listings[0]), localRefs(listings[1])) {
		return "it has other commits or branches", nil
	}
	return "", nil
}

// localRefs returns what each repository of a project has checked out, and its refs other than those of remotes.
func localRefs(listing *project.Listing) map[string]git.ID {
	refs := map[string]git.ID{}
	for _, repo := range listing.Repositories() {
		refs[string(repo.Path)+" HEAD "+repo.Branch] = repo.Head
		for name, tip := range repo.Refs {
			if !strings.HasPrefix(name, "refs/remotes/") {
				refs[string(repo.Path)+" "+name] = tip
			}
		}
	}
	return refs
}

// CopyAdoptedFiles gives a sandbox the winner's newest checkpoint, and those of its turns. The sandbox's own
// newest checkpoint stays the newest, since a resume must not find the winner's until the adoption is done.
func (a *Activities) CopyAdoptedFiles(ctx context.Context, in steps.AdoptedFilesInput) error {
	box := a.store.Box(in.Record.ID)
	winnerBox := a.store.Box(in.Winner.Record.ID)
	own, err := box.NewestCheckpoint(ctx, in.Record)
	if err != nil {
		return err
	}
	adopted, err := adoptedCheckpoints(ctx, winnerBox, in)
	if err != nil {
		return err
	}
	if own.ID != "" && own.CreatedAt.Before(adopted[len(adopted)-1].CreatedAt) {
		renewed := own
		renewed.Checkpoint = sandbox.Checkpoint{
			ID: records.CheckpointID(in.At), CreatedAt: in.At, Cause: sandbox.CauseAdopt, Inexact: own.Inexact,
		}
		renewed.Before = nil
		if err := box.SaveCheckpoint(ctx, renewed); err != nil {
			return err
		}
	}
	return box.TakeCheckpoints(ctx, winnerBox, adopted, in.Winner.Record.MadeBy.Base.Checkpoint, own)
}

// adoptedCheckpoints returns the winner's, oldest first, as the sandbox that adopts it is to have them.
func adoptedCheckpoints(ctx context.Context, from store.Box, in steps.AdoptedFilesInput) ([]records.Checkpoint, error) {
	winner := in.Winner.Conversation
	turns, err := from.Turns(ctx, winner, in.Inherited+1, winner.Turns)
	if err != nil {
		return nil, err
	}
	checkpoints, err := from.Checkpoints(ctx)
	if err != nil {
		return nil, err
	}
	var adopted []records.Checkpoint
	for _, c := range checkpoints {
		endsHere := func(turn records.Turn) bool { return turn.Checkpoint == c.ID }
		switch {
		case c.Cause == sandbox.CauseTurn && slices.ContainsFunc(turns, endsHere):
			c.Conversation = in.Conversation
		case c.ID == in.Checkpoint:
			c.Checkpoint = sandbox.Checkpoint{ID: c.ID, CreatedAt: c.CreatedAt, Cause: sandbox.CauseAdopted, Inexact: c.Inexact}
		default:
			continue
		}
		c.Generation = in.Record.Current.Generation
		adopted = append(adopted, c)
	}
	if !slices.ContainsFunc(adopted, func(c records.Checkpoint) bool { return c.ID == in.Checkpoint }) {
		return nil, steps.ErrRemovedMeanwhile
	}
	return adopted, nil
}
