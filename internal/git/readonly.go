package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// ReadOnly returns a view of the repository that fetches nothing. The objects that git and git-lfs would add to the
// repository go under scratchDir.
func (r Repo) ReadOnly(ctx context.Context, scratchDir string) (Repo, error) {
	view, err := r.Quarantined(ctx, filepath.Join(scratchDir, "objects"))
	if err != nil {
		return Repo{}, err
	}
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT")) // A variable that is not set counts as 0.
	return view.With(
		"GIT_NO_LAZY_FETCH=1",
		"GIT_ALLOW_PROTOCOL=none", // An older git does not know the variable above.
		"GIT_LFS_SKIP_SMUDGE=1",
		fmt.Sprintf("GIT_CONFIG_KEY_%d=lfs.storage", count),
		fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, filepath.Join(scratchDir, "lfs")),
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", count+1),
	), nil
}
