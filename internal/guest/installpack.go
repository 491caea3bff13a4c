package guest

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"path"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

func (s *server) sendGivenSecrets(_ context.Context, _ guestapi.None, _ io.Reader, output io.Writer) error {
	if s.systemBeforeInstall.Load() == nil {
		return guestapi.ErrBuilderStopped
	}
	return json.NewEncoder(output).Encode(s.secrets.all())
}

// packInstalledWorkspace leaves out the files that the script was given, since each sandbox has its own. It stores no
// hard links, since a write through an overlay would part their names.
func (s *server) packInstalledWorkspace(ctx context.Context, _ guestapi.None, _ io.Reader, output io.Writer) error {
	if s.systemBeforeInstall.Load() == nil {
		return guestapi.ErrBuilderStopped
	}
	given, err := s.clonedInstallFiles()
	if err != nil {
		return err
	}
	leftOut := map[string]bool{markerFile: true, installMarkerFile: true, path.Join(projectName, ".git"): true}
	for _, name := range given {
		leftOut[path.Join(projectName, name)] = true
	}
	tree := checkpoint.Tree{
		Dir:            s.workspaceDir,
		Skip:           func(name string, _ bool) bool { return leftOut[name] },
		SplitHardLinks: true,
		MaxBytes:       sandbox.MaxWorkspaceBytes,
		MaxFiles:       sandbox.MaxWorkspaceFiles,
	}
	plan, err := s.withProgress(ctx, tree).Plan(nil)
	if sandbox.CodeOf(err) != "" {
		return sandbox.CodeFailed.Errorf("what install.sh wrote in the workspace cannot be stored: %v", err)
	}
	if err != nil {
		return err
	}
	return sendPlan(plan, output)
}

func (s *server) packInstalledSystem(ctx context.Context, _ guestapi.None, _ io.Reader, output io.Writer) error {
	baseline := s.systemBeforeInstall.Load()
	if baseline == nil {
		return guestapi.ErrBuilderStopped
	}
	system, err := s.systemTree()
	if err != nil {
		return err
	}
	plan, err := s.withProgress(ctx, system).PlanSince(*baseline)
	if err != nil {
		return err
	}
	return sendPlan(plan, output)
}

// sendPlan writes the layer of a tree that has no cache, and closes the plan.
func sendPlan(plan *checkpoint.Plan, output io.Writer) error {
	defer plan.Close()
	buffered := bufio.NewWriterSize(output, streamBufferSize)
	if err := plan.Write(buffered, ""); err != nil {
		return err
	}
	return buffered.Flush()
}
