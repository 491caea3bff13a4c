package service

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/sandbox"
)

// CopyIn unpacks a tar in a sandbox, which it resumes if need be.
func (s *Service) CopyIn(ctx context.Context, name string, to guestapi.CopyInput, archive io.Reader) error {
	guest, err := s.wakeGuest(ctx, name)
	if err != nil {
		return err
	}
	_, err = guestapi.CopyIn.Send(ctx, guest, to, archive)
	return err
}

// CopyOut writes a path of a sandbox as a tar. From one that is not running, it reads the newest checkpoint.
func (s *Service) CopyOut(ctx context.Context, w io.Writer, name, source string) error {
	record, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	// A running container has secrets outside its workspace, and a link in that can lead to them.
	if tokens.CallerOf(ctx).IsViewer() {
		return s.copyFromCheckpoint(ctx, w, record, source)
	}
	if err := s.checkContainerHost(ctx, record); err != nil {
		return err
	}
	if guest, err := s.openGuest(ctx, record); err == nil {
		archive, err := guestapi.CopyOut.Open(ctx, guest, source, nil)
		if err != nil {
			return err
		}
		defer archive.Close()
		_, err = io.Copy(w, archive)
		return err
	}
	// A container that was killed, or paused from outside, has files that no checkpoint has.
	if record.Intent == nil {
		if err := s.checkpointIfChanged(ctx, record); err != nil {
			return err
		}
	}
	return s.copyFromCheckpoint(ctx, w, record, source)
}

func (s *Service) copyFromCheckpoint(ctx context.Context, w io.Writer, record records.Sandbox, source string) error {
	absolute := path.Clean(source)
	if !path.IsAbs(source) {
		absolute = path.Join(sandbox.ProjectDir, source)
	}
	relative, inWorkspace := strings.CutPrefix(absolute+"/", sandbox.WorkspaceDir+"/")
	if !inWorkspace && tokens.CallerOf(ctx).IsViewer() {
		return api.Forbidden("a viewer's token reads only checkpoints, which have " + sandbox.WorkspaceDir)
	}
	if !inWorkspace {
		return sandbox.CodeConflict.Errorf(
			"sandbox %q is not running, and a checkpoint has only %s", record.Name, sandbox.WorkspaceDir)
	}
	box := s.Store.Box(record.ID)
	newest, err := box.NewestCheckpoint(ctx, record)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, 256<<10)
	err = checkpoint.Export(buffered, box.Opener(ctx), newest.Layers, path.Clean(relative))
	if errors.Is(err, fs.ErrNotExist) {
		return sandbox.CodeNotFound.Errorf("%s: no such file or folder in the sandbox's last checkpoint", source)
	}
	if err != nil {
		return err
	}
	return buffered.Flush()
}
