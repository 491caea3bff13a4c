package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ReadOnly returns a view of the repository that fetches nothing. The objects that git and git-lfs would add to the
// repository go under scratchDir.
func (r Repo) ReadOnly(ctx context.Context, scratchDir string) (Repo, error) {
	view, err := r.Quarantined(ctx, filepath.Join(scratchDir, "objects"))
	if err != nil {
		return Repo{}, err
	}
	view = view.WithSetting("lfs.storage", filepath.Join(scratchDir, "lfs"))
	return view.With(
		"GIT_NO_LAZY_FETCH=1",
		"GIT_ALLOW_PROTOCOL=none", // An older git does not know the variable above.
		"GIT_LFS_SKIP_SMUDGE=1",
	), nil
}

// WithSetting returns the repository with one more setting for its commands, and for the programs that those run.
func (r Repo) WithSetting(key, value string) Repo {
	count := 0
	for _, variable := range slices.Concat(os.Environ(), r.env) {
		if text, found := strings.CutPrefix(variable, "GIT_CONFIG_COUNT="); found {
			count, _ = strconv.Atoi(text) // Git takes an empty one for 0 too.
		}
	}
	return r.With(
		fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, key),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value),
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", count+1),
	)
}
