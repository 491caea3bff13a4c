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
func (e *Engine) RunSetup(ctx context.Context, order steps.SetupInput) (steps.SetupResult, error) {
	record := order.Record
	in := guestapi.SetupInput{ID: order.ID, Timeout: record.Settings.Spec.SetupTimeout, Reinstall: order.Reinstall}
	var err error
	if in.Script, err = e.uploadedScript(ctx, record, record.Settings.Setup); err != nil {
		return steps.SetupResult{}, err
	}
	if order.CheckInstall {
		spec, err := e.installSpec(ctx, record)
		if err != nil {
			return steps.SetupResult{}, err
		}
		in.Install = &spec
	}
	guest, err := e.Runtime.Guest(ctx, record.Current.Container)
	if err != nil {
		return steps.SetupResult{}, err
	}
	if err := checkGuestInstalls(ctx, guest, record); err != nil {
		return steps.SetupResult{}, err
	}

	result, err := awaitRun(ctx, guest, in.ID, guestapi.Setup, in)
	if err != nil {
		return steps.SetupResult{}, err
	}
	e.noteRefusal(ctx, record, &result)
	isStale := result.Install == guestapi.InstallStale
	// A follower finds an empty run in the guest only while that is the latest, and an install is about to come.
	if result.HasOutput || isStale {
		if err := saveSetupLog(ctx, guest, e.Store.Box(record.ID), in.ID); err != nil {
			return steps.SetupResult{}, err
		}
	}
	if !isStale && result.Install != guestapi.InstallCurrent {
		result.Install = guestapi.NoInstall // A guest is not trusted with what goes into Temporal's history.
	}
	return steps.SetupResult{Install: result.Install, Elapsed: result.Elapsed}, setupError(result)
}

// uploadedScript returns nil for the checksum "".
func (e *Engine) uploadedScript(ctx context.Context, record records.Sandbox, checksum string) ([]byte, error) {
	if checksum == "" {
		return nil, nil
	}
	return store.ReadAll(e.Store.Box(record.ID).Open(ctx, store.Files, checksum))
}

// awaitRun makes a call that runs a script, and reports what that prints as its progress.
func awaitRun[In guestapi.SetupInput | guestapi.InstallInput](
	ctx context.Context, guest *guestapi.Client, runID string, call guestapi.Call[In, guestapi.SetupResult], in In,
) (guestapi.SetupResult, error) {
	progressCtx, stopProgress := context.WithCancel(ctx)
	defer stopProgress()
	go reportSetupProgress(progressCtx, guest, runID)
	return call.Do(ctx, guest, in)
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
