package engine

import (
	"context"
	"errors"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// ErrPaused is the answer for a container whose guest cannot be asked now, but may be later.
var ErrPaused = errors.New("the sandbox is paused")

// serverOutputTimeout is how long reading the servers' output may take, and also how long saving it may
// hold up a pause or a stop.
const serverOutputTimeout = 5 * time.Second

// ServerOutput asks a guest what setup's servers have printed. It wakes nothing, and does not count as use.
// It returns [ErrPaused] for a paused container, and [steps.ErrNotRunning] for one that has no processes.
func (e *Engine) ServerOutput(
	ctx context.Context, placement records.Placement, in guestapi.ServerOutputInput,
) (guestapi.OutputPiece, error) {
	ctx, cancel := context.WithTimeout(ctx, serverOutputTimeout)
	defer cancel()
	state, err := e.containerState(ctx, placement.Container)
	switch {
	case err != nil:
		return guestapi.OutputPiece{}, err
	case state == sandbox.Paused:
		return guestapi.OutputPiece{}, ErrPaused
	case state != sandbox.Running:
		return guestapi.OutputPiece{}, steps.ErrNotRunning
	}
	guest, err := e.Runtime.Guest(ctx, placement.Container)
	if err != nil {
		return guestapi.OutputPiece{}, err
	}
	answer, err := guestapi.ServerOutput.Open(ctx, guest, in, nil)
	if err != nil {
		return guestapi.OutputPiece{}, err
	}
	defer answer.Close()
	return guestapi.ReadOutputPiece(answer)
}

// RunIsGone reports whether [Engine.ServerOutput] failed because the guest that ran that setup is no more.
func RunIsGone(err error) bool {
	return isNotRunning(err) || sandbox.CodeOf(err) == sandbox.CodeNotFound
}

// trySaveServerOutput stores what setup's servers have printed, ahead of a time in which the guest cannot
// be asked. A log is not worth failing an operation for.
func (e *Engine) trySaveServerOutput(ctx context.Context, record records.Sandbox) {
	err := e.saveServerOutput(ctx, record)
	nothingToSave := RunIsGone(err) || errors.Is(err, ErrPaused) || errors.Is(err, guestapi.ErrUnknownCall)
	if err != nil && !nothingToSave {
		e.Log.Warn("cannot store what setup's servers printed", "sandbox", record.Name, "error", err)
	}
}

func (e *Engine) saveServerOutput(ctx context.Context, record records.Sandbox) error {
	if len(record.SetupRuns) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, serverOutputTimeout)
	defer cancel()
	run := record.SetupRuns[len(record.SetupRuns)-1]
	piece, err := e.ServerOutput(ctx, record.Current, guestapi.ServerOutputInput{Run: run})
	if err != nil || len(piece.Text) == 0 {
		return err
	}
	encoded, err := piece.Encode()
	if err != nil {
		return err
	}
	return e.Store.Box(record.ID).SaveServerLog(ctx, run, encoded)
}
