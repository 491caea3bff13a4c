package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
)

// An entity continues as new once its history is long, at a moment when no child runs. One that is so
// busy that no such moment comes holds back its queue, before it reaches one of Temporal's limits.
const (
	// continueAtEvents keeps replay cheap.
	continueAtEvents = 1_000

	holdAtEvents  = 40_000
	holdAtBytes   = 35 << 20
	holdAtUpdates = 1_700

	// maxCarriedSpecs is how many queued requests with a spec fit in the input of the next run.
	maxCarriedSpecs = 16
)

func (e *entity) shouldContinueAsNew() bool {
	specs := 0
	for _, j := range e.Queue {
		if j.Change != nil {
			specs++
		}
	}
	if specs > maxCarriedSpecs {
		return false
	}
	info := workflow.GetInfo(e.ctx)
	return e.wasCancelled || info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > continueAtEvents
}

// waitsForNextRun reports whether a job is held back so that the entity can continue as new. Those
// that help the running ones to end never are.
func (e *entity) waitsForNextRun(j *job) bool {
	if endsOthers(j.Op) || j.Op == wire.Resume || j.isWithdrawn() {
		return false
	}
	return e.nearTemporalLimit() && e.shouldContinueAsNew()
}

func (e *entity) nearTemporalLimit() bool {
	info := workflow.GetInfo(e.ctx)
	return info.GetCurrentHistoryLength() > holdAtEvents ||
		info.GetCurrentHistorySize() > holdAtBytes ||
		e.updateCount > holdAtUpdates
}
