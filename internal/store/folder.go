package store

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
)

// unfinished ends the name of a file that fileblob is still writing.
const unfinished = ".tmp"

// folder makes up for what fileblob leaves out: it never syncs, and never removes a folder.
// The methods of a nil folder do nothing.
type folder struct{ dir string }

func openFolder(u *url.URL) (*folder, *blob.Bucket, error) {
	dir, err := filepath.Abs(filepath.Join(u.Host, u.Path))
	if err != nil {
		return nil, nil, err
	}
	bucket, err := fileblob.OpenBucket(dir, &fileblob.Options{
		CreateDir: true, DirFileMode: 0o700, NoTempDir: true, Metadata: fileblob.MetadataDontWrite,
	})
	return &folder{dir}, bucket, err
}

// durably returns what to call before and after the writer that gets these options is closed.
func (f *folder) durably(key string, options *blob.WriterOptions) (syncFile, syncFolders func() error) {
	if f == nil {
		nothing := func() error { return nil }
		return nothing, nothing
	}
	var file *os.File
	options.BeforeWrite = func(as func(any) bool) error {
		as(&file)
		return nil
	}
	// A folder that this write makes must be synced into its parent too.
	folders := []string{filepath.Dir(filepath.Join(f.dir, key))}
	for dir := folders[0]; dir != f.dir; dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); err == nil {
			break
		}
		folders = append(folders, filepath.Dir(dir))
	}
	return func() error { return file.Sync() }, func() error {
		for _, dir := range folders {
			handle, err := os.Open(dir)
			if err != nil {
				return err
			}
			if err := errors.Join(handle.Sync(), handle.Close()); err != nil {
				return err
			}
		}
		return nil
	}
}

// tidy removes, under a prefix, the empty folders and unfinished files from before a time.
func (f *folder) tidy(prefix string, before time.Time) {
	if f == nil {
		return
	}
	var old []string
	_ = filepath.WalkDir(filepath.Join(f.dir, prefix), func(path string, d fs.DirEntry, err error) error {
		if err == nil && (d.IsDir() || strings.HasSuffix(path, unfinished)) {
			if info, err := d.Info(); err == nil && info.ModTime().Before(before) {
				old = append(old, path)
			}
		}
		return nil
	})
	for _, path := range slices.Backward(old) {
		_ = os.Remove(path) // fails for a folder that holds anything
	}
}

// vanishedWhileListed reports whether a listing failed because a file was removed meanwhile.
func vanishedWhileListed(err error) bool { return errors.Is(err, fs.ErrNotExist) }
