package steps

import (
	"time"

	"github.com/respawn/respawn/internal/server/records"
)

// The activities that remove what nothing uses.
var (
	// SweepBucket removes the objects of sandboxes that do not exist, old uploads and spare installs.
	SweepBucket = Activity[struct{}, SweepResult]{"SweepBucket"}
	// SweepHost removes the host's containers, volumes and images that no record names.
	SweepHost = Action[struct{}]{"SweepHost"}
	// TidyBucket thins a sandbox's checkpoints and removes the objects that nothing refers to.
	TidyBucket = Action[TidyInput]{"TidyBucket"}
)

// SweepResult is what a sweep has left to do once the bucket's orphans are gone.
type SweepResult struct {
	// Hosts names the hosts that are up, each of which is to be swept.
	Hosts []string `json:"hosts,omitempty"`
	// Untidy names the sandboxes that may have checkpoints to thin or objects to remove.
	Untidy []string `json:"untidy,omitempty"`
	// Strays are the sandboxes of trials that were terminated, or could not remove them when they were cancelled.
	Strays []Stray `json:"strays,omitempty"`
}

// Stray is a sandbox that its trial has left behind.
type Stray struct {
	Name   string        `json:"name"`
	MadeBy records.Trial `json:"made_by"`
}

// TidyInput is a sandbox, and the start of its oldest turn under way, if any.
type TidyInput struct {
	Record    records.Sandbox `json:"record"`
	LiveSince time.Time       `json:"live_since,omitzero"`
}
