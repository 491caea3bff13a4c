package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Reset moves a sandbox to a clean container. The old one is only stopped, and is purged with its
// volumes after the commit.
//
// So if a step fails, as setup may, the undos run from the latest back: removeMade removes the new
// container and its volumes, and bringBack starts the old one on the settings that it had.
func Reset(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		return inOrder(
			s.inspect, s.refuseArchived, s.applyPending, s.planClean, s.recordIntent,
			s.inParallel((*saga).checkpointAhead, s.prepareClean),

			s.onFailure(s.bringBack),
			s.onFailure(s.removeMade),
			s.inParallel((*saga).setOldContainerAside, s.create, s.start),
			s.fillNewWorkspace,
			s.setup,
			s.reattach,
			s.commit(sandbox.Running),
		)
	})
}

// prepareClean keeps the install that the files lie on, if those come along.
func (s *saga) prepareClean() error {
	if s.in.KeepWorkspace {
		return s.prepare()
	}
	return s.prepareWithGuess()
}

func (s *saga) setOldContainerAside() error {
	if err := inOrder(s.quiesce, s.requireCheckpoint(sandbox.CauseReset)); err != nil {
		return err
	}
	return s.stopKeepingSlotAs("Setting the old container aside")
}

func (s *saga) fillNewWorkspace() error {
	if s.in.KeepWorkspace {
		return s.restoreWorkspace()
	}
	s.tellUserAndAgents(
		"The sandbox was reset: its workspace is clean, so earlier changes to files are gone. " + s.packagesGone())
	return inOrder(s.clone, s.install)
}

// reattach restores and loads the conversation used last. The others follow when they are prompted.
func (s *saga) reattach() error { return s.loadSessionAs("Reattaching the conversation") }
