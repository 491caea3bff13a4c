package guest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// resolvePath takes a relative path from the project folder. It maps /workspace to the workspace's
// folder, which is somewhere else for a guest that is not in a container.
func (s *server) resolvePath(path string) string {
	if rest, inWorkspace := strings.CutPrefix(filepath.Clean(path)+"/", sandbox.WorkspaceDir+"/"); inWorkspace {
		return filepath.Join(s.workspaceDir, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.projectDir(), path)
}

func (s *server) copyOut(_ context.Context, path string, _ io.Reader, output io.Writer) error {
	leave, err := s.gate.enter()
	if err != nil {
		return err
	}
	defer leave()
	source := s.resolvePath(path)
	isMarker := func(name string, _ bool) bool { return source == s.workspaceDir && name == markerFile }
	buffered := bufio.NewWriterSize(output, streamBufferSize)
	if err := checkpoint.Archive(buffered, source, isMarker); err != nil {
		return copyError(err, path)
	}
	return buffered.Flush()
}

func (s *server) copyIn(_ context.Context, in guestapi.CopyInput, archive io.Reader) (guestapi.None, error) {
	leave, err := s.gate.enter()
	if err != nil {
		return guestapi.None{}, err
	}
	defer leave()
	mustBeFolder := strings.HasSuffix(in.Path, "/")
	target, err := checkpoint.Target(s.resolvePath(in.Path), in.Name, mustBeFolder)
	if err != nil {
		return guestapi.None{}, copyError(err, in.Path)
	}
	if err := checkpoint.Extract(archive, target, s.account.Owner); err != nil {
		return guestapi.None{}, copyError(err, in.Path)
	}
	return guestapi.None{}, nil
}

func copyError(err error, path string) error {
	if errors.Is(err, fs.ErrNotExist) {
		return sandbox.CodeNotFound.Errorf("%s: no such file or folder in the sandbox", path)
	}
	return sandbox.CodeFailed.Errorf("%s: %v", path, err)
}
