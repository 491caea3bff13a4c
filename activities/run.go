package activities

import (
	"context"
	"fmt"
	"io"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/compare"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// FindRun returns the result of a run that is over, or nil. It fails if the id was used for another request.
func (a *Activities) FindRun(ctx context.Context, request wire.Request) (*wire.Result, error) {
	receipt, err := store.FindRunReceipt[wire.Result](ctx, a.store.Run(request.Sandbox, request.ID))
	if err != nil || receipt == nil {
		return nil, err
	}
	if receipt.Digest != request.Digest() {
		return nil, request.ErrReused()
	}
	return &receipt.Result, nil
}

// SaveRun stores a run's patch, its reply and then its receipt, outside its sandbox. It returns the result, with a
// notice of what the patch leaves out.
func (a *Activities) SaveRun(ctx context.Context, in steps.RunInput) (wire.Result, error) {
	attempt, box, err := a.readAttempt(ctx, in.AttemptInput)
	if err != nil {
		return wire.Result{}, err
	}
	run := a.store.Run(in.Request.Sandbox, in.Request.ID)
	leftOut, err := savePatch(ctx, run, box, attempt.Conversation)
	if err != nil {
		return wire.Result{}, err
	}
	if err := saveReply(ctx, run, box, attempt.Conversation); err != nil {
		return wire.Result{}, err
	}

	result := in.Result
	if count := leftOut.Total(); count > 0 {
		result.Notices = append(result.Notices,
			fmt.Sprintf("changed files that git ignores or refuses, and so are not in the patch: %d", count))
	}
	receipt := records.RunReceipt[wire.Result]{Owner: in.Request.By}
	receipt.Digest = in.Request.Digest()
	receipt.Result = result
	return result, store.SaveRunReceipt(ctx, run, receipt)
}

// savePatch stores the files that the turns changed. It compares them with the upload or clone, and not with what
// setup made of that, since the user has only the first.
func savePatch(ctx context.Context, run store.Run, box store.Box, c records.Conversation) (sandbox.LeftOut, error) {
	turns, err := compare.ReadTurns(ctx, box, c, 1)
	if err != nil {
		return sandbox.LeftOut{}, err
	}
	start := turns.Before
	if layers := turns.Last.Lineage.Start; layers != nil {
		listings, err := compare.ReadListings(ctx, compare.In(box, layers))
		if err != nil {
			return sandbox.LeftOut{}, err
		}
		start = listings[0]
	}
	diff, err := turns.DiffFrom(start)
	if err != nil {
		return sandbox.LeftOut{}, err
	}
	defer diff.Close()
	if err := run.Save(ctx, store.RunPatch, diff.WriteChanges); err != nil {
		return sandbox.LeftOut{}, err
	}
	sides := compare.Sides{Start: start, Base: start, Latest: turns.After}
	writeChanges := func(w io.Writer) error { return sides.Write(w, api.Comparison{}, diff.Paths()) }
	return diff.LeftOut(), run.Save(ctx, store.RunChanges, writeChanges)
}

func saveReply(ctx context.Context, run store.Run, box store.Box, c records.Conversation) error {
	last, err := box.Turn(ctx, c, c.Turns)
	if err != nil {
		return err
	}
	events, err := box.ReadTranscript(ctx, last)
	if err != nil {
		return err
	}
	defer events.Close()
	return run.Save(ctx, store.RunReply, events.WriteReply)
}
