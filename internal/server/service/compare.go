package service

import (
	"bufio"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/compare"
	"github.com/respawn/respawn/internal/server/project"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// sides is the project of a sandbox's latest checkpoint, and that of a base.
type sides struct {
	compare.Sides
	record       records.Sandbox
	checkpointID string
	baseDigest   string
	// treeIsAhead says that the sandbox has gone back since the working tree's last apply or sync.
	treeIsAhead bool
	// unmerged has the commits of the recent pulls whose changes the base lacks.
	unmerged []git.ID
}

// readSides reads the base of the working tree with an id. One that has exchanged nothing has the sandbox's start.
func (s *Service) readSides(ctx context.Context, record records.Sandbox, treeID string) (sides, error) {
	latest, err := s.latestCheckpoint(ctx, record)
	if err != nil {
		return sides{}, err
	}
	start, err := s.startOf(record, latest)
	if err != nil {
		return sides{}, err
	}
	box := s.Store.Box(record.ID)
	tree, treeErr := box.WorkingTree(ctx, treeID)
	pulls, pullsErr := box.WorkingTree(ctx, api.PulledTree)
	if err := errors.Join(treeErr, pullsErr); err != nil {
		return sides{}, err
	}
	base := tree.BaseFor(latest)
	listings, err := compare.ReadListings(ctx,
		compare.In(box, start), compare.In(box, base.Snapshot()), compare.In(box, latest.Layers))
	if err != nil {
		return sides{}, err
	}
	both := sides{
		record:       record,
		checkpointID: latest.ID,
		baseDigest:   base.Digest(),
		Sides:        compare.Sides{Start: listings[0], Base: listings[1], Latest: listings[2]},
		treeIsAhead:  tree.IsAheadOf(latest),
	}
	for _, pull := range pulls.Pulls {
		if tree.Lacks(pull) {
			both.unmerged = append(both.unmerged, git.ID(pull.Commit))
		}
	}
	return both, nil
}

// isExcluded reports whether checkpoints leave a path out. If they did not always, it would look deleted.
func (s sides) isExcluded(path changes.Path) bool {
	return checkpoint.ExcludesProjectPath(s.record.Settings.Spec.Checkpoint.Exclude, string(path))
}

// isIncluded reports whether git ignores a path that the spec has uploaded all the same, and so is the user's own.
func (s sides) isIncluded(path changes.Path) bool {
	_, hiding := s.Latest.Hidden(path)
	return hiding == project.Ignored && path.Matches(s.record.Settings.Spec.Include)
}

// compare leaves out what checkpoints do.
func (s sides) compare() project.Comparison {
	comparison := project.Compare(s.Base, s.Latest)
	isExcluded := func(change changes.Change) bool { return s.isExcluded(change.Path) }
	comparison.Changes = slices.DeleteFunc(comparison.Changes, isExcluded)
	comparison.Hidden = slices.DeleteFunc(comparison.Hidden, isExcluded)
	return comparison
}

// WriteChanges writes an [api.Comparison] of the files that a sandbox has changed since a working tree's base.
func (s *Service) WriteChanges(ctx context.Context, w io.Writer, name, treeID string) error {
	record, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	both, err := s.readSides(ctx, record, treeID)
	if err != nil {
		return err
	}
	comparison := both.compare()
	paths := slices.Concat(changes.PathsOf(comparison.Changes), comparison.Revealed)
	var staying []changes.Change
	for _, change := range comparison.Hidden {
		if both.isIncluded(change.Path) {
			paths = append(paths, change.Path)
		} else {
			staying = append(staying, change)
		}
	}
	notices := both.describeWhatStays(staying)
	if branches := both.unsavedBranches(nil); len(branches) > 0 {
		notices = append(notices, "these other branches stay behind: "+changes.Name(changes.AsPaths(branches)))
	}
	if both.treeIsAhead {
		notices = append(notices, "the sandbox has gone back since your last apply or sync, so only what it has changed "+
			"since then is brought; --total brings all that it has")
	}
	return both.write(w, paths, notices)
}

// WriteComparison reads an [api.Manifest], and writes an [api.Comparison] of the files in which that differs from its
// working tree's base.
func (s *Service) WriteComparison(ctx context.Context, w io.Writer, name, treeID string, body io.Reader) error {
	record, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	both, err := s.readSides(ctx, record, treeID)
	if err != nil {
		return err
	}
	manifest, err := guestapi.ReadLine[api.Manifest](bufio.NewReader(body), guestapi.MaxListingBytes)
	if err != nil {
		return sandbox.CodeInvalid.Errorf("the list of files is not valid: %v", err)
	}

	differing := map[changes.Path]bool{}
	for path, version := range manifest {
		if both.Base.Version(path) != version {
			differing[path] = true
		}
	}
	for path, version := range both.Base.Visible() {
		if manifest[path] != version {
			differing[path] = true
		}
	}
	for path := range both.Base.HiddenPaths() {
		if !manifest[path].Exists() && both.isIncluded(path) {
			differing[path] = true
		}
	}
	maps.DeleteFunc(differing, func(path changes.Path, _ bool) bool { return both.isExcluded(path) })
	var notices []string
	if both.treeIsAhead {
		notices = []string{"the sandbox has gone back since your last apply or sync, so what you have of its later " +
			"changes counts as yours"}
	}
	return both.write(w, slices.Collect(maps.Keys(differing)), notices)
}

// write sends both versions of some paths.
func (s sides) write(w io.Writer, paths []changes.Path, notices []string) error {
	answer := api.Comparison{Checkpoint: s.checkpointID, Base: s.baseDigest, Pulled: s.unmerged, Notices: notices}
	return s.Write(w, answer, paths)
}
