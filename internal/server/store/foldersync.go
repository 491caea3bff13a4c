package store

import (
	"errors"
	"os"
	"path/filepath"

	"gocloud.dev/blob"
)

// syncEvery bounds the work of one sync, so that a large file on a slow disk keeps showing progress.
const syncEvery = 64 << 20

// durableFile syncs a file that fileblob writes. The methods of a nil one do nothing.
type durableFile struct {
	file          *os.File
	unsyncedBytes int
	// folders must be synced too, or a crash may lose the file's name.
	folders []string
}

// newFile returns the file of the writer that gets these options.
func (f *folder) newFile(key string, options *blob.WriterOptions) *durableFile {
	d := &durableFile{folders: f.foldersToSync(key)}
	options.BeforeWrite = func(as func(any) bool) error {
		as(&d.file)
		return nil
	}
	return d
}

// foldersToSync returns the folders that writing a key will change: the file's own, and the parent
// of each that has to be made for it.
func (f *folder) foldersToSync(key string) []string {
	own := filepath.Dir(filepath.Join(f.dir, key))
	folders := []string{own}
	for dir := own; dir != f.dir; dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); err == nil {
			break
		}
		folders = append(folders, filepath.Dir(dir))
	}
	return folders
}

// wrote counts bytes that were written, and syncs once there are many.
func (d *durableFile) wrote(n int) error {
	if d == nil {
		return nil
	}
	d.unsyncedBytes += n
	if d.unsyncedBytes < syncEvery {
		return nil
	}
	return d.sync()
}

// sync must be called before the writer is closed.
func (d *durableFile) sync() error {
	if d == nil {
		return nil
	}
	d.unsyncedBytes = 0
	return d.file.Sync()
}

// syncFolders must be called after the writer is closed.
func (d *durableFile) syncFolders() error {
	if d == nil {
		return nil
	}
	for _, dir := range d.folders {
		if err := syncFolder(dir); err != nil {
			return err
		}
	}
	return nil
}

func syncFolder(dir string) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	syncErr := handle.Sync()
	closeErr := handle.Close()
	return errors.Join(syncErr, closeErr)
}
