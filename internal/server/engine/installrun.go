package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// InstallInPlace runs install.sh in the sandbox itself, or attaches to the run with this id, and stores its output.
func (e *Engine) InstallInPlace(ctx context.Context, record records.Sandbox, runID string) error {
	guest, err := e.Runtime.Guest(ctx, record.Current.Container)
	if err != nil {
		return err
	}
	result, err := e.runInstall(ctx, guest, record, guestapi.InstallInput{ID: runID})
	if err != nil {
		return err
	}
	return setupError(result)
}

// BuildInstall runs install.sh in a builder, or attaches to that run, and stores its output. The builder gets nothing
// of the repository but the key files, so no other file of any branch can shape what sandboxes share.
func (e *Engine) BuildInstall(ctx context.Context, in steps.BuildInput) error {
	builder, err := e.startBuilder(ctx, in.Record)
	if err != nil {
		return err
	}
	own, err := e.Runtime.Guest(ctx, in.Record.Current.Container)
	if err != nil {
		return err
	}
	if err := e.giveKeyFiles(ctx, builder, own, in); err != nil {
		return err
	}
	result, err := e.runInstall(ctx, builder, in.Record, guestapi.InstallInput{ID: in.Run, SharedAs: in.ID})
	if err != nil {
		return err
	}
	if result.Failure != "" && result.HasOutput {
		result.Failure += e.explainLackingFiles(ctx, own, in)
	}
	return setupError(result)
}

// startBuilder starts a container on the spec's own image, with the sandbox's environment but not its user's name.
func (e *Engine) startBuilder(ctx context.Context, record records.Sandbox) (*guestapi.Client, error) {
	config, err := e.GuestConfig(ctx, record)
	if err != nil {
		return nil, err
	}
	config.Git = sandbox.Git{}
	builder := record
	builder.Install = nil
	builder.Current = record.Current.Builder()
	builder.Current.Image, err = e.getSpecImage(ctx, record, func(string) {})
	if err != nil {
		return nil, err
	}

	state, err := e.containerState(ctx, builder.Current.Container)
	if err == nil && state != sandbox.Running {
		// One that has stopped may have half of a run.
		err = e.Remove(ctx, builder.Current)
	}
	if err != nil {
		return nil, err
	}
	if _, err := e.Create(ctx, builder); err != nil {
		return nil, err
	}
	if err := e.Start(ctx, builder); err != nil {
		return nil, err
	}
	if _, err := e.Configure(ctx, builder, config); err != nil {
		return nil, err
	}
	return e.Runtime.Guest(ctx, builder.Current.Container)
}

// giveKeyFiles has the builder work out the checksum anew, so that a result is never cached under other files than its
// own.
func (e *Engine) giveKeyFiles(ctx context.Context, builder, own *guestapi.Client, in steps.BuildInput) error {
	spec, err := e.installSpec(ctx, in.Record)
	if err != nil {
		return err
	}
	files, err := guestapi.InstallFiles.Open(ctx, own, guestapi.None{}, nil)
	if err != nil {
		return err
	}
	defer files.Close()
	given := guestapi.CloneInput{Upload: true, Install: spec}
	cloned, err := guestapi.Clone.Send(ctx, builder, given, failAfter(files, maxWorkspaceLayer))
	if err != nil {
		return err
	}
	if cloned.InstallInputs != in.Inputs {
		return sandbox.CodeFailed.Errorf("install.sh or its key files changed after they were cloned; try again")
	}
	return nil
}

// runInstall completes the input from the sandbox's settings.
func (e *Engine) runInstall(
	ctx context.Context, guest *guestapi.Client, record records.Sandbox, in guestapi.InstallInput,
) (guestapi.SetupResult, error) {
	var err error
	in.InstallSpec, err = e.installSpec(ctx, record)
	if err != nil {
		return guestapi.SetupResult{}, err
	}
	in.Timeout = record.Settings.Spec.SetupTimeout
	result, err := awaitRun(ctx, guest, in.ID, guestapi.Install, in)
	if err != nil {
		return result, err
	}
	e.noteRefusal(ctx, record, &result)
	// Even an empty log is stored, since a follower that comes late would wait for a guest to have the run.
	return result, saveSetupLog(ctx, guest, e.Store.Box(record.ID), in.ID)
}

// searchedOutput is how much of the end of an install's output is searched for files that it lacked.
const searchedOutput = 32 << 10

// explainLackingFiles returns a clause about an install that failed. It names the files that the script missed, if it
// can.
func (e *Engine) explainLackingFiles(ctx context.Context, own *guestapi.Client, in steps.BuildInput) string {
	// Without the output or the guest's answer, there is still the general remark.
	output, _ := store.ReadAll(e.Store.Box(in.Record.ID).Open(ctx, store.SetupLogs, in.Run))
	end := string(output[max(0, len(output)-searchedOutput):])
	lacking, _ := guestapi.UnkeyedFiles.Do(ctx, own, end)
	if len(lacking) == 0 {
		return " (it sees only its key files)"
	}
	advice := fmt.Sprintf(", as it sees only its key files: add %.200s to install.key (--install-key)",
		strings.Join(lacking, ", "))
	if len(in.Record.Settings.Spec.Install.Key) == 0 {
		advice += ", and name the manifests and lock files there too, since a key replaces the usual ones"
	}
	return advice
}
