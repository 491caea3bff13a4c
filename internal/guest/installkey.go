package guest

import (
	"bufio"
	"context"
	"io"
	"os"
	"slices"

	"github.com/respawn/respawn/internal/guest/keyfiles"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// installInputs is what a clone has for an install. It is zero for one with no install.sh.
type installInputs struct {
	checksum string
	// files has the key files, and the script if that is the repository's.
	files []string
}

// findInstallInputs is for a project folder that has nothing but its clone.
func (s *server) findInstallInputs(spec guestapi.InstallSpec) (installInputs, error) {
	found, err := s.readInstallScript(spec)
	if err != nil || found == nil {
		return installInputs{}, err
	}
	project, err := s.openProject()
	if err != nil {
		return installInputs{}, err
	}
	defer project.Close()
	files, err := keyfiles.Patterns(spec.Key).Find(project)
	if err != nil {
		return installInputs{}, err
	}
	checksum, err := keyfiles.Checksum(project, normaliseText(found.text), files)
	if found.path != "" && !slices.Contains(files, installScriptPath) {
		files = append(files, installScriptPath)
	}
	return installInputs{checksum: checksum, files: files}, err
}

// openProject follows no link out of the workspace.
func (s *server) openProject() (*os.Root, error) {
	workspace, err := os.OpenRoot(s.workspaceDir)
	if err != nil {
		return nil, err
	}
	defer workspace.Close()
	return workspace.OpenRoot(projectName)
}

// clonedInstallFiles returns the files that the clone has for an install.
func (s *server) clonedInstallFiles() ([]string, error) {
	cloned := s.cloned.Load()
	if cloned == nil {
		return nil, sandbox.CodeFailed.Errorf("the container was stopped during the install; try again")
	}
	return cloned.inputs.files, nil
}

func (s *server) sendInstallFiles(_ context.Context, _ guestapi.None, _ io.Reader, output io.Writer) error {
	files, err := s.clonedInstallFiles()
	if err != nil {
		return err
	}
	project, err := s.openProject()
	if err != nil {
		return err
	}
	defer project.Close()
	buffered := bufio.NewWriterSize(output, streamBufferSize)
	if err := keyfiles.Archive(buffered, project, files); err != nil {
		return err
	}
	return buffered.Flush()
}

func (s *server) listUnkeyedFiles(_ context.Context, installOutput string) ([]string, error) {
	given, err := s.clonedInstallFiles()
	if err != nil {
		return nil, err
	}
	project, err := s.openProject()
	if err != nil {
		return nil, err
	}
	defer project.Close()
	return keyfiles.Lacking(project, installOutput, given), nil
}
