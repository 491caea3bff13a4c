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

// idleStage is an action, how long after the last use it is due, and the states in which it applies.
type idleStage struct {
	action IdleAction
	after  Duration
	from   []State
}

// Next returns the stage that comes first for a sandbox in a state that was last used at a time, or
// nil if none is left.
func (i Idle) Next(state State, usedAt time.Time) *NextIdle {
	stages := []idleStage{
		{action: IdlePause, after: i.Pause, from: []State{Running}},
		{action: IdleStop, after: i.Stop, from: []State{Running, Errored, Paused}},
		{action: IdleRecycle, after: i.Recycle, from: []State{Running, Errored, Paused, Stopped}},
		{action: IdleArchive, after: i.Archive, from: []State{Running, Errored, Paused, Stopped, Recycled}},
	}
	var next *NextIdle
	for _, stage := range stages {
		enabled := stage.after > 0
		if !enabled || !slices.Contains(stage.from, state) {
			continue
		}
		due := usedAt.Add(time.Duration(stage.after))
		if next == nil || due.Before(next.At) {
			next = &NextIdle{Action: stage.action, At: due}
		}
	}
	return next
}
