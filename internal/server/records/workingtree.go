package records

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
)

// WorkingTree is what one folder on a user's machine has exchanged with a sandbox.
type WorkingTree struct {
	// ID is the client's name for the folder.
	ID string `json:"id"`
	// Marks are in the order in which they were made.
	Marks []Mark `json:"marks"`
	// Pulls has the last few, newest first. It is set only in the working tree that stands for every pull.
	Pulls []Pull `json:"pulls,omitempty"`
}

// Pull is a commit that has all the changes of a checkpoint, and that checkpoint's points.
type Pull struct {
	Commit string  `json:"commit"`
	Points []Point `json:"points"`
}

// Base is the files that a working tree and a workspace both have, or have since changed. It is what a three-way merge
// of the two starts from.
type Base struct {
	Layers checkpoint.Snapshot `json:"layers"`
	// Synced is a layer of the files that syncs have brought in since.
	Synced checkpoint.Layer `json:"synced,omitzero"`
}

// Snapshot returns the base as layers that can be read.
func (b Base) Snapshot() checkpoint.Snapshot {
	if b.Synced.ID == "" {
		return b.Layers
	}
	return append(slices.Clone(b.Layers), b.Synced)
}

// Digest tells one base from another.
func (b Base) Digest() string {
	hash := sha256.New()
	for _, layer := range b.Snapshot() {
		hash.Write([]byte(layer.SHA256))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Mark gives a working tree's base from one point of a line on.
type Mark struct {
	Line string    `json:"line"`
	At   time.Time `json:"at"`
	Base Base      `json:"base"`
	// Applied says that the working tree got all that the workspace had then, which supersedes the line's earlier states.
	Applied bool `json:"applied,omitempty"`
}

// maxMarks bounds a working tree's record. Without the oldest ones, a base only falls further back.
const maxMarks = 64

// BaseFor returns the newest files that a checkpoint descends from and that the working tree has had. What the working
// tree got from a line that the checkpoint does not descend from is no part of it, so a merge never takes that back.
func (t WorkingTree) BaseFor(c Checkpoint) Base {
	for _, point := range slices.Backward(c.Points()) {
		if t.hasApplied(point) {
			return Base{Layers: point.Layers}
		}
		if mark, ok := t.lastMarkThrough(point); ok {
			return mark.Base
		}
	}
	return Base{Layers: c.Lineage.Start}
}

func (t WorkingTree) hasApplied(point Point) bool {
	return slices.ContainsFunc(t.Marks, func(mark Mark) bool {
		return mark.Applied && mark.Line == point.Line && !mark.At.Before(point.At)
	})
}

func (t WorkingTree) lastMarkThrough(point Point) (last Mark, found bool) {
	for _, mark := range t.Marks {
		if mark.leadsTo(point) && !mark.At.Before(last.At) {
			last, found = mark, true
		}
	}
	return last, found
}

// leadsTo reports whether the mark is at a point, or earlier on its line.
func (m Mark) leadsTo(point Point) bool { return m.Line == point.Line && !m.At.After(point.At) }

// WithApplied returns the working tree once it has all the changes of a checkpoint.
func (t WorkingTree) WithApplied(c Checkpoint) WorkingTree { return t.withApplied(c.Points()) }

// maxPulls bounds the commits that a working tree is asked about.
const maxPulls = 8

// WithPull returns the working tree that stands for every pull, with one more.
func (t WorkingTree) WithPull(commit string, c Checkpoint) WorkingTree {
	earlier := slices.DeleteFunc(slices.Clone(t.Pulls), func(pull Pull) bool { return pull.Commit == commit })
	t.Pulls = append([]Pull{{Commit: commit, Points: c.Points()}}, earlier[:min(len(earlier), maxPulls-1)]...)
	return t
}

// WithMerged returns the working tree once it has merged a pull's commit.
func (t WorkingTree) WithMerged(pull Pull) WorkingTree { return t.withApplied(pull.Points) }

// Lacks reports whether merging a pull would move the working tree's base.
func (t WorkingTree) Lacks(pull Pull) bool {
	return slices.ContainsFunc(pull.Points, func(point Point) bool { return !t.hasApplied(point) })
}

// IsAheadOf reports whether the working tree's last exchange was with files that a checkpoint does not descend from.
func (t WorkingTree) IsAheadOf(c Checkpoint) bool {
	return len(t.Marks) > 0 && !slices.ContainsFunc(c.Points(), t.Marks[len(t.Marks)-1].leadsTo)
}

func (t WorkingTree) withApplied(points []Point) WorkingTree {
	for _, point := range points {
		if t.hasApplied(point) {
			continue
		}
		t.Marks = slices.DeleteFunc(slices.Clone(t.Marks), func(mark Mark) bool { return mark.leadsTo(point) })
		for i, later := range t.Marks {
			if later.Line == point.Line {
				t.Marks[i].Base.Layers = point.Layers // It is a sync, whose files lie on what was applied last.
			}
		}
		t = t.with(Mark{Line: point.Line, At: point.At, Base: Base{Layers: point.Layers}, Applied: true})
	}
	return t
}

// WithBase returns the working tree with another base from a checkpoint on, as after a sync.
func (t WorkingTree) WithBase(c Checkpoint, base Base) WorkingTree {
	return t.with(Mark{Line: c.Lineage.Line, At: c.CreatedAt, Base: base})
}

// HasBaseAt reports whether [WorkingTree.WithBase] has been called for a checkpoint.
func (t WorkingTree) HasBaseAt(c Checkpoint) bool {
	return slices.ContainsFunc(t.Marks, func(mark Mark) bool {
		return mark.Line == c.Lineage.Line && mark.At.Equal(c.CreatedAt)
	})
}

func (t WorkingTree) with(mark Mark) WorkingTree {
	marks := append(slices.Clone(t.Marks), mark)
	t.Marks = marks[max(0, len(marks)-maxMarks):]
	return t
}
