package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// LFSStore is the folder in which Git LFS keeps a repository's large files, each under its SHA-256.
type LFSStore string

// LFSStore returns the repository's own.
func (r Repo) LFSStore(ctx context.Context) (LFSStore, error) {
	configured := r.Setting(ctx, "lfs.storage")
	if filepath.IsAbs(configured) {
		return LFSStore(configured), nil
	}
	common, err := r.CommonDir(ctx)
	return LFSStore(filepath.Join(common, cmp.Or(configured, "lfs"))), err
}

// IsLFSSum reports whether text from elsewhere can be given to [LFSStore.Path].
func IsLFSSum(sum string) bool { return len(sum) == 2*sha256.Size && ID(sum).IsValid() }

// Path returns where an object is, or would be.
func (s LFSStore) Path(sum string) string {
	return filepath.Join(string(s), "objects", sum[:2], sum[2:4], sum)
}

// Add stores an object. One that is there already stays as it is, so that no checkpoint has to store it again.
func (s LFSStore) Add(content io.Reader) (sum string, size int64, _ error) {
	spooled, sum, size, err := Spool(filepath.Join(string(s), "tmp"), content)
	defer os.Remove(spooled)
	if err != nil {
		return "", 0, err
	}
	if _, err := os.Stat(s.Path(sum)); err == nil {
		return sum, size, nil
	}
	if err := os.MkdirAll(filepath.Dir(s.Path(sum)), 0o777); err != nil {
		return "", 0, err
	}
	return sum, size, os.Rename(spooled, s.Path(sum))
}

// Spool copies a content into a folder under a temporary name, and returns that with the content's SHA-256.
func Spool(dir string, content io.Reader) (name, sum string, size int64, _ error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", "", 0, err
	}
	file, err := os.CreateTemp(dir, "incoming-")
	if err != nil {
		return "", "", 0, err
	}
	hash := sha256.New()
	size, copyErr := io.Copy(io.MultiWriter(file, hash), content)
	return file.Name(), hex.EncodeToString(hash.Sum(nil)), size, errors.Join(copyErr, file.Close())
}

// MaxPointerBytes is the largest that a pointer of Git LFS can be, and PointerStart is how each begins.
const (
	MaxPointerBytes = 1024
	PointerStart    = "version https://git-lfs.github.com/spec/v1\n"
)

// dropPointers takes the blobs that have the size of a pointer out of a set.
func (r Repo) dropPointers(ctx context.Context, blobs map[string]Object) error {
	if len(blobs) == 0 {
		return nil
	}
	paths := slices.Collect(maps.Keys(blobs))
	var ids strings.Builder
	for _, path := range paths {
		fmt.Fprintln(&ids, blobs[path].ID)
	}
	sizes, err := r.Feed(ctx, ids.String(), "cat-file", "--batch-check=%(objectsize)")
	if err != nil {
		return err
	}
	anySum := strings.Repeat("00", sha256.Size)
	shortest, longest := len(LFSPointer(anySum, 1)), len(LFSPointer(anySum, math.MaxInt64))
	for i, line := range strings.Split(sizes, "\n") {
		if size, _ := strconv.Atoi(line); size >= shortest && size <= longest {
			delete(blobs, paths[i])
		}
	}
	return nil
}

// LFSPointer returns what git stores in the place of an object.
func LFSPointer(sum string, size int64) string {
	return fmt.Sprintf("%soid sha256:%s\nsize %d\n", PointerStart, sum, size)
}
