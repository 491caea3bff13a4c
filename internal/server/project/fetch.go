package project

import (
	"archive/tar"
	"fmt"
	"io"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/checkpoint/changes"
)

// Fetch adds the contents of files to blobs, and passes over paths that the listing lacks. It reads the snapshot only
// as far as the last content that is missing.
func (l *Listing) Fetch(blobs changes.Blobs, paths []changes.Path) error {
	missing := map[changes.Sum]bool{}
	sources := map[string]changes.Sum{}
	for _, path := range paths {
		f, found := findFile(l.files, path)
		if found && !missing[f.version.Sum] && !blobs.Has(f.version.Sum) {
			missing[f.version.Sum] = true
			sources[f.source] = f.version.Sum
		}
	}
	if len(missing) == 0 {
		return nil
	}

	err := checkpoint.EachEntry(l.open, l.snapshot, func(header *tar.Header, content io.Reader) error {
		if _, wanted := sources[header.Name]; !wanted {
			return nil
		}
		sum, err := blobs.Add(contentOf(header, content))
		if err != nil {
			return err
		}
		delete(missing, sum)
		if len(missing) == 0 {
			return checkpoint.ErrEnough
		}
		return nil
	})
	if err == nil && len(missing) > 0 {
		return fmt.Errorf("%d files of the checkpoint were not the same when it was read again", len(missing))
	}
	return err
}
