package compare

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/server/project"
)

// Sides is what a three-way merge needs of a sandbox: its upload or clone, a working tree's base, and its own files.
type Sides struct {
	Start, Base, Latest *project.Listing
}

// Write completes a comparison with some paths, and sends it with both versions of each.
func (s Sides) Write(w io.Writer, answer api.Comparison, paths []changes.Path) error {
	slices.Sort(paths)
	paths = slices.Compact(paths)
	for _, path := range paths {
		_, hiding := s.Base.Hidden(path)
		answer.Files = append(answer.Files, api.ComparedFile{
			Path:        path,
			Base:        s.Base.Version(path),
			Sandbox:     s.Latest.Version(path),
			Start:       s.Start.Version(path),
			BaseIgnored: hiding != project.NotHidden,
		})
	}
	for _, repo := range s.Latest.Repositories() {
		answer.Repositories = append(answer.Repositories,
			api.Repository{Path: repo.Path, Head: repo.Head, UserHead: repo.BaseHead})
	}

	blobs, err := changes.NewBlobs()
	if err != nil {
		return err
	}
	defer blobs.Close()
	if err := s.Base.Fetch(blobs, paths); err != nil {
		return err
	}
	if err := s.Latest.Fetch(blobs, paths); err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, 256<<10)
	if err := json.NewEncoder(buffered).Encode(answer); err != nil {
		return err
	}
	sendErr := blobs.Send(buffered, answer.Contents())
	return errors.Join(sendErr, buffered.Flush())
}
