package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// recoveryFolder is at the top of a bucket that has a file system to itself. Only root may read it.
const recoveryFolder = "lost+found"

// fileID is the same for all links to a file.
type fileID struct{ device, inode uint64 }

// eachContent visits each file once, with all of its keys. Unlike a listing it takes in unfinished files, since they
// fill the disk too.
func (f *folder) eachContent(ctx context.Context, visit func(content)) error {
	err := perform(ctx, f.stallLimit, func(ctx context.Context) error {
		linked := map[fileID]content{}
		err := f.eachFile(ctx, func(key string, info fs.FileInfo) {
			stat, ok := info.Sys().(*syscall.Stat_t)
			if !ok || stat.Nlink == 1 {
				visit(content{size: info.Size(), keys: []string{key}})
				return
			}
			id := fileID{device: uint64(stat.Dev), inode: stat.Ino} //nolint:unconvert // macOS has another type
			linked[id] = content{size: info.Size(), keys: append(linked[id].keys, key)}
		})
		for _, c := range linked {
			visit(c)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the bucket cannot be listed: %w", err)
	}
	return nil
}

// eachFile passes over what is removed while it runs.
func (f *folder) eachFile(ctx context.Context, visit func(key string, info fs.FileInfo)) error {
	return fs.WalkDir(os.DirFS(f.dir), ".", func(key string, entry fs.DirEntry, err error) error {
		reportProgress(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case key == recoveryFolder && entry.IsDir():
			return fs.SkipDir
		case err != nil || entry.IsDir():
			return unlessRemoved(err)
		}
		info, err := entry.Info()
		if err != nil {
			return unlessRemoved(err)
		}
		visit(key, info)
		return nil
	})
}

func unlessRemoved(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
