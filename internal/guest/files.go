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

// resolve takes a relative path from the project folder. Outside a container, /workspace is
// somewhere else.
func (s *server) resolve(path string) string {
	if rest, ok := strings.CutPrefix(filepath.Clean(path)+"/", sandbox.WorkspaceDir+"/"); ok {
		return filepath.Join(s.workspace, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.project(), path)
}

func (s *server) copyOut(_ context.Context, path string, _ io.Reader, output io.Writer) error {
	leave, err := s.gate.enter(false)
	if err != nil {
		return err
	}
	defer leave()
	source, buffered := s.resolve(path), bufio.NewWriterSize(output, 256<<10)
	err = checkpoint.Archive(buffered, source, func(name string, _ bool) bool { return source == s.workspace && name == markerFile })
	if err != nil {
		return copyError(err, path)
	}
	return buffered.Flush()
}

func (s *server) copyIn(_ context.Context, in guestapi.CopyInput, archive io.Reader) (guestapi.None, error) {
	leave, err := s.gate.enter(false)
	if err != nil {
		return guestapi.None{}, err
	}
	defer leave()
	target, err := checkpoint.Target(s.resolve(in.Path), in.Name, strings.HasSuffix(in.Path, "/"))
	if err == nil {
		err = checkpoint.Extract(archive, target, s.account.Owner)
	}
	return guestapi.None{}, copyError(err, in.Path)
}

func copyError(err error, path string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return sandbox.CodeNotFound.Errorf("%s: no such file or folder in the sandbox", path)
	}
	return sandbox.CodeFailed.Errorf("%s: %v", path, err)
}
