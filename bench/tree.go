package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/respawn/respawn/internal/dev/testenv"
)

// makeTree fills the folder "tree" with Go source from the module cache, which it goes over again if it is too small.
func (r *rig) makeTree(wanted treeSize) {
	env := []string{"HOME=" + os.Getenv("HOME"), "GOMODCACHE=" + os.Getenv("GOMODCACHE")}
	cache := must(testenv.Output(context.Background(), env, "go", "env", "GOMODCACHE"))
	var size treeSize
	for pass := 0; size.files < wanted.files; pass++ {
		check(filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if size.files == wanted.files || !entry.Type().IsRegular() || !strings.HasSuffix(path, ".go") {
				return nil
			}
			fileSize := must(entry.Info()).Size()
			if !size.staysOnTarget(fileSize, wanted.bytes/wanted.files) {
				return nil
			}
			name := filepath.Join("tree", strconv.Itoa(pass), strings.TrimPrefix(path, cache))
			r.write(name, string(must(os.ReadFile(path))))
			size.files++
			size.bytes += fileSize
			return nil
		}))
	}
	fmt.Printf("The tree has %d files and %d MB.\n\n", size.files, size.bytes/1e6)
}

type treeSize struct{ files, bytes int64 }

// staysOnTarget reports whether one more file keeps the tree near the mean file size, or brings it back up to that.
func (s treeSize) staysOnTarget(fileSize, meanFileSize int64) bool {
	const leeway = 1 << 20
	excess := s.bytes + fileSize - (s.files+1)*meanFileSize
	return excess < leeway && (excess > -leeway || fileSize > meanFileSize)
}
