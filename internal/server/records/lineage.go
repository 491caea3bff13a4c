package records

import (
	"slices"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
)

// A workspace's history is a tree of lines. A clone starts the first. Along a line, each checkpoint follows from those
// of earlier times. A restore starts a new line, which branches off at the checkpoint that it puts back.

// Point is the workspace at one time on a line.
type Point struct {
	Line   string              `json:"line"`
	At     time.Time           `json:"at"`
	Layers checkpoint.Snapshot `json:"layers"`
}

// Lineage says what a workspace descends from. A workspace that the first release made has none.
type Lineage struct {
	// Start is the workspace as it was uploaded or cloned, before setup ran.
	Start checkpoint.Snapshot `json:"start,omitempty"`
	// Line is the one that the workspace is on, and Branchings the points at which it left earlier ones, oldest first.
	Line       string  `json:"line,omitempty"`
	Branchings []Point `json:"branchings,omitempty"`
}

// maxBranchings bounds a checkpoint's record. Without the oldest ones, a base only falls further back.
const maxBranchings = 32

// Points returns the last point of each line that the checkpoint descends from. The checkpoint's own comes last.
func (c Checkpoint) Points() []Point {
	own := Point{Line: c.Lineage.Line, At: c.CreatedAt, Layers: c.Layers}
	return append(slices.Clone(c.Lineage.Branchings), own)
}

// DescendsFrom reports whether the checkpoint is another, or follows from it.
func (c Checkpoint) DescendsFrom(other Checkpoint) bool {
	return slices.ContainsFunc(c.Points(), Mark{Line: other.Lineage.Line, At: other.CreatedAt}.leadsTo)
}

// Branch returns the lineage of a workspace that goes on from the checkpoint, on a new line.
func (c Checkpoint) Branch(line string) Lineage {
	return Lineage{Start: c.Lineage.Start, Line: line}.After(c)
}

// After returns the lineage of a workspace that began as a copy of a checkpoint, as that checkpoint's sandbox has it.
// If the workspace has been cloned afresh since, it has nothing of the checkpoint.
func (l Lineage) After(c Checkpoint) Lineage {
	if !slices.Equal(l.Start, c.Lineage.Start) {
		return l
	}
	points := slices.Concat(c.Points(), l.Branchings)
	l.Branchings = points[max(0, len(points)-maxBranchings):]
	return l
}

// Filling says that a workspace's volume was given other files than those of the sandbox's newest checkpoint, by a
// clone or from an older checkpoint. The next checkpoint builds on it, and from then on it has no more effect.
type Filling struct {
	// After is the id of the checkpoint that was then the newest, if there was one.
	After   string              `json:"after"`
	Layers  checkpoint.Snapshot `json:"layers"`
	Lineage Lineage             `json:"lineage"`
}
