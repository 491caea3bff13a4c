package workflows

import (
	"go.temporal.io/sdk/workflow"
)

// sinceRelease2 is false where a run replays what the first release did. Call it only at the point
// where the two part ways, so that other runs record nothing.
func sinceRelease2(ctx workflow.Context) bool {
	return workflow.GetVersion(ctx, "release-2", workflow.DefaultVersion, 1) == 1
}
