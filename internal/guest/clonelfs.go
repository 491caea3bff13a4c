package guest

import (
	"context"
	"fmt"
)

// fetchLFSFiles does for the working tree in dir what git clone has done already if the image has git-lfs set up.
func (c *checkout) fetchLFSFiles(ctx context.Context, dir string) error {
	runHere := func(args ...string) error { return c.run(ctx, gitCall{dir: dir, args: args}) }

	files, err := c.output(ctx, gitCall{dir: dir, args: []string{"ls-files", "--", ":(attr:filter=lfs)"}})
	if err != nil || files == "" {
		return err
	}
	subject := "the repository's LFS files"
	if dir != projectTop {
		subject = fmt.Sprintf("the LFS files of the submodule %q", dir)
	}
	if isInstalled := runHere("lfs", "version") == nil; !isInstalled {
		c.notify("%s are pointers, since the image has no git-lfs; to get their content, use an image that has it", subject)
		return nil
	}
	if isSetUp := runHere("config", "filter.lfs.smudge") == nil; isSetUp {
		return nil
	}
	err = runHere("lfs", "install", "--local")
	if err == nil {
		err = runHere("lfs", "pull")
	}
	if err != nil {
		c.notify("%s are pointers, since they could not be fetched: %s", subject, gitReason(err))
	}
	return nil
}
