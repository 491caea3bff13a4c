package service

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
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
	// The rest of a running container has its secrets, as in /proc and the agents' logins.
	if tokens.CallerOf(ctx).IsViewer() && !isPlainlyInWorkspace(source) {
		return api.Forbidden("a viewer's token reads only what is under " + sandbox.WorkspaceDir + ", by a path with no ..")
	}
	record, err := s.find(ctx, name)
	if err != nil {
		return err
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

// isPlainlyInWorkspace is false for a path with "..", which after a link may lead anywhere.
func isPlainlyInWorkspace(source string) bool {
	if slices.Contains(strings.Split(source, "/"), "..") {
		return false
	}
	return !path.IsAbs(source) || strings.HasPrefix(path.Clean(source)+"/", sandbox.WorkspaceDir+"/")
}

func (s *Service) copyFromCheckpoint(ctx context.Context, w io.Writer, record records.Sandbox, source string) error {
	absolute := path.Clean(source)
	if !path.IsAbs(source) {
		absolute = path.Join(sandbox.ProjectDir, source)
	}
	relative, inWorkspace := strings.CutPrefix(absolute+"/", sandbox.WorkspaceDir+"/")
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
