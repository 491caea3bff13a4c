// Package compare reads the project folders of stored workspaces side by side. It is part of the server, and serves
// both the service and the activities.
package compare

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/project"
	"github.com/respawn/respawn/internal/server/store"
)

// Workspace is a sandbox's files at one time.
type Workspace struct {
	box      store.Box
	snapshot checkpoint.Snapshot
}

// In returns the workspace that a snapshot of a sandbox holds.
func In(box store.Box, snapshot checkpoint.Snapshot) Workspace {
	return Workspace{box: box, snapshot: snapshot}
}

// ReadListings reads the project folders of workspaces side by side, and one that is given twice once.
func ReadListings(ctx context.Context, workspaces ...Workspace) ([]*project.Listing, error) {
	listings := make([]*project.Listing, len(workspaces))
	var reading errgroup.Group
	firsts := make([]int, len(workspaces))
	for i, w := range workspaces {
		isSame := func(other Workspace) bool { return slices.Equal(other.snapshot, w.snapshot) }
		firsts[i] = slices.IndexFunc(workspaces, isSame)
		if firsts[i] != i {
			continue
		}
		reading.Go(func() (err error) {
			listings[i], err = project.Read(w.box.ProjectOpener(ctx), w.snapshot)
			return err
		})
	}
	err := reading.Wait()
	for i, first := range firsts {
		listings[i] = listings[first]
	}
	return listings, err
}
