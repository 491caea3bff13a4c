package sandbox

import (
	"slices"
	"time"
)

// IdleAction is a stage of the idle policy.
type IdleAction string

// The stages, in order.
const (
	IdlePause   IdleAction = "pause"
	IdleStop    IdleAction = "stop"
	IdleRecycle IdleAction = "recycle"
	IdleArchive IdleAction = "archive"
)

// NextIdle is a stage of the idle policy, and when it is due.
type NextIdle struct {
	Action IdleAction `json:"action"`
	At     time.Time  `json:"at"`
}

// Next returns the stage that comes first for a sandbox in a state that was last used at a time, or
// nil if none is left.
func (i Idle) Next(state State, usedAt time.Time) *NextIdle {
	var next *NextIdle
	for _, stage := range []struct {
		action IdleAction
		after  Duration
		from   []State
	}{
		{IdlePause, i.Pause, []State{Running}},
		{IdleStop, i.Stop, []State{Running, Errored, Paused}},
		{IdleRecycle, i.Recycle, []State{Running, Errored, Paused, Stopped}},
		{IdleArchive, i.Archive, []State{Running, Errored, Paused, Stopped, Recycled}},
	} {
		at := usedAt.Add(time.Duration(stage.after))
		if stage.after > 0 && slices.Contains(stage.from, state) && (next == nil || at.Before(next.At)) {
			next = &NextIdle{Action: stage.action, At: at}
		}
	}
	return next
}
