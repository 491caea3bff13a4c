package guest

import (
	"context"
	"fmt"
	"io"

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

func (s *server) clone(ctx context.Context, in guestapi.CloneInput, upload io.Reader) (guestapi.Cloned, error) {
	const overwrite = false
	err := s.fillWorkspace(overwrite, func() error {
		c := &checkout{CloneInput: in, server: s}
		if err := c.createProject(ctx, upload); err != nil {
			return err
		}
		s.recordBase(ctx, in)
		s.cloned.Store(new(c.result()))
		return nil
	})
	if cloned := s.cloned.Load(); cloned != nil {
		return *cloned, err
	}
	return guestapi.Cloned{}, err
}

// createProject empties the workspace, and makes the project folder from a URL, an upload or nothing.
func (c *checkout) createProject(ctx context.Context, upload io.Reader) error {
	s := c.server
	if err := s.workspaceTree(nil).Clear(); err != nil {
		return err
	}
	if err := s.account.mkdir(s.workspaceDir, 0o755); err != nil {
		return err
	}
	if err := s.account.mkdir(s.projectDir(), 0o755); err != nil {
		return err
	}
	switch {
	case c.URL != "":
		return c.cloneURL(ctx)
	case c.Upload:
		return c.extractUpload(ctx, upload)
	default:
		return nil
	}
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
