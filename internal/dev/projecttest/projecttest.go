// Package projecttest makes checkpoints of a folder for tests.
package projecttest

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/project"
)

// Project is an empty project folder in a workspace of its own.
type Project struct {
	testenv.Folder
	// Passes counts how often a checkpoint of it was opened.
	Passes int
	t      *testing.T
}

// New makes a project that is not yet a repository.
func New(t *testing.T) *Project {
	folder := testenv.NewFolder(t)
	folder.Write(map[string]string{"project/.keep": ""})
	folder.Dir = filepath.Join(folder.Dir, "project")
	p := &Project{Folder: folder, t: t}
	p.Sh("rm .keep")
	return p
}

// Sh runs a script in the project folder.
func (p *Project) Sh(script string) {
	p.t.Helper()
	command := exec.CommandContext(p.t.Context(), "sh", "-ec", script)
	command.Dir = p.Dir
	output, err := command.CombinedOutput()
	require.NoError(p.t, err, string(output))
}

// Checkpoint stores the workspace, and returns what opens that whichever snapshot it is given.
func (p *Project) Checkpoint() checkpoint.Opener {
	plan, err := checkpoint.Tree{Dir: filepath.Dir(p.Dir), Cache: p.t.TempDir()}.Plan(nil)
	require.NoError(p.t, err)
	defer plan.Close()
	var layer bytes.Buffer
	require.NoError(p.t, plan.Write(&layer, "only"))
	return func(checkpoint.Snapshot) (*checkpoint.Reader, func(), error) {
		p.Passes++
		reader, err := checkpoint.NewReader(bytes.NewReader(layer.Bytes()))
		return reader, reader.Close, err
	}
}

// List reads the project as it is now.
func (p *Project) List() *project.Listing {
	listing, err := project.Read(p.Checkpoint(), nil)
	require.NoError(p.t, err)
	return listing
}
