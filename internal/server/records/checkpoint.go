package records

import (
	"slices"
	"strconv"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/sandbox"
)

// Checkpoint is the record of a checkpoint of the workspace.
type Checkpoint struct {
	sandbox.Checkpoint
	Generation int                 `json:"generation"`
	Layers     checkpoint.Snapshot `json:"layers"`
	// Before is the workspace when the turn began, for a checkpoint at the end of one.
	Before  checkpoint.Snapshot `json:"before,omitempty"`
	Lineage Lineage             `json:"lineage,omitzero"`
}

// AllLayers lists every layer that the checkpoint refers to, some perhaps more than once.
func (c Checkpoint) AllLayers() checkpoint.Snapshot {
	layers := slices.Concat(c.Layers, c.Before, c.Lineage.Start)
	for _, point := range c.Lineage.Branchings {
		layers = append(layers, point.Layers...)
	}
	return layers
}

// HasOnlyPlainLayers reports whether every layer that the checkpoint refers to is of format 1 and the sandbox's own.
func (c Checkpoint) HasOnlyPlainLayers() bool {
	return !slices.ContainsFunc(c.AllLayers(), func(layer checkpoint.Layer) bool {
		return layer.Format != checkpoint.FormatPlain || layer.Install != ""
	})
}

// CheckpointID is the id of a checkpoint asked for at a time. A retry asks for the same one.
func CheckpointID(at time.Time) string { return strconv.FormatInt(at.UnixMicro(), 36) }

// ErrNoFiles is the error for a sandbox that has no checkpoint to go on from.
func ErrNoFiles(name string) error {
	return sandbox.CodeConflict.Errorf("sandbox %q has no files now; try: respawn resume %[1]s", name)
}
