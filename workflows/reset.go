package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Reset moves a sandbox to a clean container. The old one is set aside with its volumes and purged
// only after the commit, so a failure at any earlier step puts it back.
func Reset(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		fill := s.cloneAfresh
		if in.KeepWorkspace {
			fill = s.restoreWorkspace
		}
		return inOrder(
			s.look, s.refuseArchived, s.applyPending, s.planClean, s.begin,
			s.meanwhile((*saga).rehearseCheckpoint, s.prepare),

			s.onFailure(s.bringBack),
			s.onFailure(s.removeMade),
			s.meanwhile((*saga).setAside, s.create, s.start),
			fill,
			s.setup,
			s.reattach,
			s.commit(sandbox.Running),
		)
	})
}

func (s *saga) setAside() error {
	return inOrder(s.quiesce, s.checkpoint(sandbox.CauseReset), s.stop("Setting the old container aside", true))
}

func (s *saga) cloneAfresh() error {
	s.tell("The sandbox was reset: its workspace is clean, so earlier changes to files are gone. " + packagesGone)
	return s.clone()
}

// reattach restores and loads the conversation used last. The others follow when they are prompted.
func (s *saga) reattach() error { return s.attach("Reattaching the conversation") }
