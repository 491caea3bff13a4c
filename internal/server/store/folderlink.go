package store

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
)

// link gives an object a second key, in place of what that key had. The two can share a file because no object is
// ever changed in place: a write renames a new file over the old one.
func (f *folder) link(to, from string) error {
	source := filepath.Join(f.dir, from)
	// Finding the source first means that no folder is made where the bucket has gone.
	if _, err := os.Stat(source); err != nil {
		return err
	}
	changedFolders := f.foldersToSync(to)
	if err := f.makeFolders(path.Dir(to)); err != nil {
		return err
	}
	if err := linkOver(source, filepath.Join(f.dir, to)); err != nil {
		return err
	}
	for _, dir := range changedFolders {
		if err := syncFolder(dir); err != nil {
			return err
		}
	}
	return nil
}

// makeFolders is [os.MkdirAll] for a prefix, except that it never makes the bucket's own folder.
func (f *folder) makeFolders(prefix string) error {
	dir := f.dir
	for name := range strings.SplitSeq(prefix, "/") {
		dir = filepath.Join(dir, name)
		if err := os.Mkdir(dir, folderMode); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// linkOver is [os.Link], but replaces a target that exists, in one step.
func linkOver(source, target string) error {
	err := os.Link(source, target)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	unfinished := target + "." + records.NewID() + unfinishedSuffix
	if err := os.Link(source, unfinished); err != nil {
		return err
	}
	// A rename between two names of one file succeeds, and leaves both.
	defer os.Remove(unfinished)
	return os.Rename(unfinished, target)
}
