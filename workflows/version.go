package workflows

import (
	"go.temporal.io/sdk/workflow"
)

// sinceRelease2 is false where a run replays what the first release did. It writes a marker to the
// history, so call it only at the point where the two releases differ, and last in a condition.
func sinceRelease2(ctx workflow.Context) bool {
	return workflow.GetVersion(ctx, "release-2", workflow.DefaultVersion, 1) == 1
}
