package engine

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
)

// setupProgressDelay is how long setup runs before its output is followed, which a quick one is spared.
const setupProgressDelay = 500 * time.Millisecond

// RunSetup runs setup.sh, or attaches to the run with this id, and stores its output.
func (e *Engine) RunSetup(ctx context.Context, record records.Sandbox, runID string) error {
	box := e.Store.Box(record.ID)
	in := guestapi.SetupInput{ID: runID, Timeout: record.Settings.Spec.SetupTimeout}
	if uploadedScript := record.Settings.Setup; uploadedScript != "" {
		script, err := store.ReadAll(box.Open(ctx, store.Files, uploadedScript))
		if err != nil {
			return err
		}
		in.Script = script
	}
	guest, err := e.Runtime.Guest(ctx, record.Current.Container)
	if err != nil {
		return err
	}

	progressCtx, stopProgress := context.WithCancel(ctx)
	go reportSetupProgress(progressCtx, guest, runID)
	result, err := guestapi.Setup.Do(ctx, guest, in)
	stopProgress()
	if err != nil {
		return err
	}
	if result.HasOutput {
		if err := saveSetupLog(ctx, guest, box, runID); err != nil {
			return err
		}
	}
	return setupError(result)
}

func saveSetupLog(ctx context.Context, guest *guestapi.Client, box store.Box, runID string) error {
	output, err := guestapi.SetupOutput.Open(ctx, guest, runID, nil)
	if err != nil {
		return err
	}
	defer output.Close()
	return box.SaveSetupLog(ctx, runID, io.LimitReader(output, guestapi.MaxSetupOutput))
}

// setupError returns nil for a run that succeeded. It cuts the guest's texts, since they go into Temporal's history.
func setupError(result guestapi.SetupResult) error {
	switch {
	case result.Failure == "":
		return nil
	case result.Tail == "":
		return steps.CodeSetupFailed.Errorf("%.500s", result.Failure)
	}
	return steps.CodeSetupFailed.Errorf("%.500s\n%.2000s", result.Failure, result.Tail)
}

// reportSetupProgress reports each line that setup prints as its progress. The guest has masked the secrets in them.
func reportSetupProgress(ctx context.Context, guest *guestapi.Client, runID string) {
	if pace.Sleep(ctx, setupProgressDelay) != nil {
		return
	}
	pace.Say(ctx, "it has printed nothing yet")
	output, err := guestapi.SetupOutput.Open(ctx, guest, runID, nil)
	if err != nil {
		return
	}
	defer output.Close()
	lines := bufio.NewScanner(io.LimitReader(output, guestapi.MaxSetupOutput))
	for number := 1; lines.Scan(); number++ {
		if line := strings.TrimSpace(lines.Text()); line != "" {
			pace.Say(ctx, fmt.Sprintf("line %d: %.200s", number, line))
		}
	}
}
