package checkpoint

import (
	"archive/tar"
	"io"
)

// Tree is a folder that snapshots are taken of and restored to.
type Tree struct {
	Dir string
	// Cache is a folder outside Dir for what is known of earlier layers. If it is lost, the next
	// layer is a whole one.
	Cache string
	// Skip, if set, leaves a path out. A folder is left out with all that it holds.
	Skip func(path string, isDir bool) bool
	// NoLinks leaves out symbolic links, and files that have another name.
	NoLinks bool
	// SplitHardLinks stores each name of a file as a file of its own.
	SplitHardLinks bool
	// Format is the newest format that a plan may use. A restore reads every format, whatever this says.
	Format Format
	// Overlay is set if Dir is an overlay mount.
	Overlay *Overlay
	// Filter, if set, rewrites the content of each file and keeps its length.
	Filter func(io.Reader) io.Reader
	// Owner, if set, owns all that is restored, in place of the stored owners.
	Owner *Owner
	// MaxBytes and MaxFiles, if set, are limits on the folder.
	MaxBytes, MaxFiles int64
	// Mapped, if set, returns the inodes of the files that a process has mapped for writing. A write
	// through such a mapping need not move the file's ctime.
	Mapped func() map[uint64]bool
	// Progress, if set, is called for each entry and each block of content. Its error ends the work.
	Progress func() error
}

// Owner is a user and a group.
type Owner struct{ UID, GID int }

// includes reports whether an entry belongs in a snapshot of the tree. hardLinked says that it has another name.
func (t Tree) includes(e entry, hardLinked bool) bool {
	switch {
	case e.Path == topPath:
		return true
	case e.Kind == kindUnsupported:
		return false
	case t.NoLinks && (hardLinked || e.Kind == tar.TypeSymlink):
		return false
	}
	return !t.skips(e.Path, e.Kind == tar.TypeDir)
}

func (t Tree) skips(path string, isDir bool) bool {
	return t.Skip != nil && t.Skip(path, isDir)
}

func (t Tree) reportProgress() error {
	if t.Progress == nil {
		return nil
	}
	return t.Progress()
}

// progressReader calls report before each read, and fails if that does.
type progressReader struct {
	report func() error
	source io.Reader
}

func (r progressReader) Read(p []byte) (int, error) {
	if err := r.report(); err != nil {
		return 0, err
	}
	return r.source.Read(p)
}
