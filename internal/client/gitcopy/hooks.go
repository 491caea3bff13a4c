package gitcopy

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// nameHooks notes the hooks that git runs for the user. None is copied, since they call programs of the user's machine.
func (c *copier) nameHooks(ctx context.Context) error {
	if c.userConfig.get(HooksPathKey).value != "" {
		return nil // Those in .git/hooks do not run for the user either.
	}
	dir, err := c.source.Path(ctx, "hooks")
	if err != nil {
		return err
	}
	entries, _ := os.ReadDir(dir) // A repository need not have the folder.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		// A name with a dot is that of a sample or a backup.
		if !strings.Contains(entry.Name(), ".") && isExecutableFile(path) && !isLFSHook(path) {
			c.omitted.Hooks = append(c.omitted.Hooks, entry.Name())
		}
	}
	return nil
}

func isExecutableFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o111 != 0
}

// isLFSHook reports whether a hook is the three lines that git-lfs puts in every repository that it sees.
func isLFSHook(path string) bool {
	content, _ := os.ReadFile(path) // One that cannot be read is named like any other.
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return len(lines) == 3 && strings.HasPrefix(lines[2], "git lfs ")
}
