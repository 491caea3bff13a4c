package service

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/server/compare"
	"github.com/respawn/respawn/internal/server/project"
	"github.com/respawn/respawn/internal/server/store"
)

const (
	// maxTreesConsulted bounds the reading. Work that only a working tree of longer ago has counts as unsaved.
	maxTreesConsulted = 3
	maxUnsavedListed  = 100
)

// Unsaved returns the work that only a sandbox has. It wakes nothing.
func (s *Service) Unsaved(ctx context.Context, name string) (api.Unsaved, error) {
	unsaved := api.Unsaved{Files: []string{}, Branches: []string{}}
	record, err := s.find(ctx, name)
	if err != nil {
		return unsaved, err
	}
	latest, err := s.latestCheckpoint(ctx, record)
	if err != nil {
		return unsaved, err
	}
	start, err := s.startOf(record, latest)
	if err != nil || slices.Equal(start, latest.Layers) {
		return unsaved, err
	}
	box := s.Store.Box(record.ID)
	bases, err := recentBases(ctx, box)
	if err != nil {
		return unsaved, err
	}
	own := []compare.Workspace{compare.In(box, latest.Layers), compare.In(box, start)}
	listings, err := compare.ReadListings(ctx, slices.Concat(own, bases)...)
	if err != nil {
		return unsaved, err
	}

	sinceStart := sides{record: record, Sides: compare.Sides{Latest: listings[0], Base: listings[1]}}
	files := sinceStart.unsavedFiles(listings[2:])
	unsaved.FileCount = len(files)
	for _, path := range files[:min(len(files), maxUnsavedListed)] {
		unsaved.Files = append(unsaved.Files, string(path))
	}
	unsaved.Branches = append(unsaved.Branches, sinceStart.unsavedBranches(listings[2:])...)
	return unsaved, nil
}

// recentBases returns what the working trees that were used last, and the last pull, were last given.
func recentBases(ctx context.Context, box store.Box) ([]compare.Workspace, error) {
	trees, err := box.WorkingTrees(ctx)
	var bases []compare.Workspace
	for _, tree := range trees[:min(len(trees), maxTreesConsulted)] {
		if len(tree.Marks) > 0 {
			bases = append(bases, compare.In(box, tree.Marks[len(tree.Marks)-1].Base.Snapshot()))
		}
	}
	return bases, err
}

// unsavedFiles returns the changed files that are in none of the saved listings and on no remote, and the worktrees.
func (s sides) unsavedFiles(saved []*project.Listing) []changes.Path {
	comparison := s.compare()
	isOnlyIgnored := func(change changes.Change) bool { return !s.isIncluded(change.Path) }
	included := slices.DeleteFunc(slices.Clone(comparison.Hidden), isOnlyIgnored)
	var files []changes.Path
	for _, change := range slices.Concat(comparison.Changes, included) {
		isSaved := slices.ContainsFunc(saved, func(l *project.Listing) bool { return l.Version(change.Path) == change.To })
		if !isSaved && !s.Latest.IsPushed(change.Path) {
			files = append(files, change.Path)
		}
	}
	return append(files, s.hiddenRoots(comparison.Hidden, project.InWorktree)...)
}

// unsavedBranches goes by tips alone, since a listing has no commits. What HEAD holds shows among the files.
func (s sides) unsavedBranches(saved []*project.Listing) []string {
	repo := repositoriesByPath(s.Latest)[""]
	elsewhere := map[git.ID]bool{repo.Head: true, repo.BaseHead: true}
	for _, tip := range repositoriesByPath(s.Base)[""].Refs {
		elsewhere[tip] = true
	}
	for _, listing := range saved {
		elsewhere[repositoriesByPath(listing)[""].Head] = true
	}
	for ref, tip := range repo.Refs {
		if strings.HasPrefix(ref, "refs/remotes/") || strings.HasPrefix(ref, git.LeftRefs) {
			elsewhere[tip] = true
		}
	}

	var branches []string
	for _, ref := range slices.Sorted(maps.Keys(repo.Refs)) {
		if (strings.HasPrefix(ref, "refs/heads/") || ref == "refs/stash") && !elsewhere[repo.Refs[ref]] {
			branches = append(branches, strings.TrimPrefix(strings.TrimPrefix(ref, "refs/"), "heads/"))
		}
	}
	return branches
}
