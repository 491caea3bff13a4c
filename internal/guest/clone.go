package guest

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
)

// checkout is the making of a project folder.
type checkout struct {
	guestapi.CloneInput
	server *server
	// notices tell the user what the folder lacks.
	notices []string
}

// projectTop is the project folder, among the paths of its submodules.
const projectTop = "."

// cloneResult is what a clone has left for the calls that follow it.
type cloneResult struct {
	answer guestapi.Cloned
	inputs installInputs
}

func (s *server) clone(ctx context.Context, in guestapi.CloneInput, upload io.Reader) (guestapi.Cloned, error) {
	err := s.fillWorkspace(fillOptions{}, func() error {
		c := &checkout{CloneInput: in, server: s}
		return c.fill(ctx, upload)
	})
	if cloned := s.cloned.Load(); cloned != nil {
		return cloned.answer, err
	}
	return guestapi.Cloned{}, err
}

func (c *checkout) fill(ctx context.Context, upload io.Reader) error {
	s := c.server
	if err := c.makeRoom(); err != nil {
		return err
	}
	if err := c.createProject(ctx, upload); err != nil {
		return err
	}
	inputs, err := s.findInstallInputs(c.Install)
	if err != nil {
		return err
	}
	if c.BuiltOn.ID != "" {
		if err := c.joinInstall(ctx, inputs); err != nil {
			return err
		}
	}
	answer := c.result()
	answer.InstallInputs = inputs.checksum
	s.cloned.Store(&cloneResult{answer: answer, inputs: inputs})
	return nil
}

// makeRoom leaves the workspace with no project folder.
func (c *checkout) makeRoom() error {
	if c.BuiltOn.ID != "" {
		return c.server.setInstallAside()
	}
	return c.server.workspaceTree(nil).Clear()
}

// joinInstall marks the install as the workspace's only if the clone has the files that it was made from.
func (c *checkout) joinInstall(ctx context.Context, inputs installInputs) error {
	if err := c.server.putCloneOnInstall(); err != nil {
		return err
	}
	if inputs.checksum != c.BuiltOn.Inputs {
		return nil
	}
	return c.server.markInstalled(ctx, c.BuiltOn.ID, c.Install, inputs.files)
}

// createProject makes the project folder from a URL, an upload, an earlier clone or nothing.
func (c *checkout) createProject(ctx context.Context, upload io.Reader) error {
	s := c.server
	if len(c.Earlier) > 0 {
		outsideProject := func(name string, _ bool) bool { return !strings.HasPrefix(name+"/", projectName+"/") }
		tree := checkpoint.Tree{Dir: s.workspaceDir, Skip: outsideProject, Owner: &s.account.Owner}
		if err := s.withProgress(ctx, tree).RestoreWithoutInstall(c.Earlier, upload); err != nil {
			return err
		}
	}
	if err := s.account.mkdir(s.workspaceDir, 0o755); err != nil {
		return err
	}
	if err := s.account.mkdir(s.projectDir(), 0o755); err != nil {
		return err
	}

	var err error
	switch {
	case c.URL != "":
		err = c.cloneURL(ctx)
	case c.Upload:
		err = c.extractUpload(ctx, upload)
	default:
		return nil
	}
	if err == nil {
		s.recordBase(ctx, c.CloneInput)
	}
	return err
}

func (c *checkout) cloneURL(ctx context.Context) error {
	args := []string{"clone", "--progress"}
	if c.Branch != "" {
		args = append(args, "--branch="+c.Branch)
	}
	args = append(args, "--", c.URL, ".")
	if err := c.run(ctx, gitCall{dir: projectTop, args: args}); err != nil {
		return err
	}
	return c.completeClone(ctx, projectTop)
}

func (c *checkout) extractUpload(ctx context.Context, upload io.Reader) error {
	if err := checkpoint.Extract(upload, c.server.projectDir(), c.server.account.Owner); err != nil {
		return err
	}
	if c.Branch == "" {
		return nil
	}
	// git's own way of moving submodules fails as a whole if one lacks its commit.
	args := []string{"switch", "--progress", "--no-recurse-submodules", "--end-of-options", c.Branch}
	return c.moveWithSubmodules(ctx, projectTop, gitCall{dir: projectTop, args: args})
}

func (c *checkout) notify(format string, args ...any) {
	c.notices = append(c.notices, fmt.Sprintf(format, args...))
}

// result counts the notices that a worker would not take.
func (c *checkout) result() guestapi.Cloned {
	notices := c.notices
	if len(notices) > guestapi.MaxCloneNotices {
		const shown = guestapi.MaxCloneNotices - 1
		rest := fmt.Sprintf("%d more submodules are incomplete; in the sandbox, see: git submodule status --recursive",
			len(notices)-shown)
		notices = append(notices[:shown:shown], rest)
	}
	return guestapi.Cloned{Notices: notices}.Bounded()
}
