package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
)

// Purge removes the container and volumes that an operation's commit left unused.
func Purge(ctx workflow.Context, old records.Placement) error {
	r := newRunner(ctx)
	r.attempts = persistentAttempts
	err := do(r.on(old.Host, "Purging the old container"), steps.RemoveResources, old)
	return endWith(ctx, ignoreLostHost(err))
}
