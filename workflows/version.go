package workflows

import (
	"go.temporal.io/sdk/workflow"
)

// sinceRelease2 is false where a run replays what the first release did. It writes a marker to the
// history, so call it only at the point where the two releases differ, and last in a condition.
//
// It guards the changes made since the first release. Once those are released, runs carry its marker,
// and later changes need a guard with a new name.
func sinceRelease2(ctx workflow.Context) bool {
	return workflow.GetVersion(ctx, "release-2", workflow.DefaultVersion, 1) == 1
}
