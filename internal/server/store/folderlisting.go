package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// listingTries is how often a page is listed anew because a file was removed meanwhile.
const listingTries = 20

// entry is a file or a folder. A folder's name ends in a slash, so that names sort as keys do.
type entry struct {
	fs.DirEntry
	name string
}

// entries returns what is directly under a prefix, in key order. Only a folder that does not exist
// counts as empty.
func (f *folder) entries(prefix string) ([]entry, error) {
	found, err := readUnsorted(filepath.Join(f.dir, prefix))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entries := make([]entry, 0, len(found))
	for _, item := range found {
		name := item.Name()
		switch {
		case item.IsDir():
			entries = append(entries, entry{DirEntry: item, name: name + "/"})
		case !strings.HasSuffix(name, unfinishedSuffix) && !strings.HasSuffix(name, attributesSuffix):
			entries = append(entries, entry{DirEntry: item, name: name})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return entries, nil
}

// readUnsorted is [os.ReadDir] without its sorting, whose order is not that of keys.
func readUnsorted(dir string) ([]fs.DirEntry, error) {
	handle, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	return handle.ReadDir(-1)
}

// folderPager lists the folders directly under a prefix, in one page.
func (f *folder) folderPager(prefix string) pager {
	return func(context.Context, string, int) (page, error) {
		entries, err := f.entries(prefix)
		if err != nil {
			return page{}, err
		}
		var found page
		for _, e := range entries {
			if e.IsDir() {
				found.objects = append(found.objects, object{key: prefix + e.name})
			}
		}
		return found, nil
	}
}

// objectPager lists the files under a prefix. A page's token is the key that it starts after.
func (f *folder) objectPager(prefix string) pager {
	return func(ctx context.Context, after string, size int) (found page, err error) {
		// A file that has vanished is not skipped, since the newer version that replaced it may have
		// come after its folder was read.
		for range listingTries {
			found = page{}
			err = f.fillPage(ctx, &found, prefix, after, size)
			if !errors.Is(err, fs.ErrNotExist) {
				break
			}
		}
		return found, err
	}
}

// fillPage adds the files under a prefix that come after a key, until the page has size of them.
func (f *folder) fillPage(ctx context.Context, found *page, prefix, after string, size int) error {
	entries, err := f.entries(prefix)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		reportProgress(ctx)
		key := prefix + e.name
		// A folder sorts before the keys in it, so the one in which the last page ended is entered again.
		lastPageEndedHere := e.IsDir() && strings.HasPrefix(after, key)
		switch {
		case key <= after && !lastPageEndedHere:
			continue
		case len(found.objects) == size:
			found.nextToken = found.objects[size-1].key
			return nil
		case e.IsDir():
			if err := f.fillPage(ctx, found, key, after, size); err != nil {
				return err
			}
		default:
			info, err := e.Info()
			if err != nil {
				return err
			}
			found.objects = append(found.objects, object{key: key, size: info.Size(), modified: info.ModTime()})
		}
	}
	return nil
}
