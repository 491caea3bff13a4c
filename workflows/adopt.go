package workflows

import (
	"cmp"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Adopt gives a conversation the files and the memory of one of its attempts, and then removes all of that try's.
// The winner's turns become the conversation's own, so a [Rewind] takes them back.
func Adopt(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		a := &adoption{swap: newSwap(s), fork: &fork{saga: s}}
		return inOrder(
			s.needConversation, s.refuseArchived, s.inspect, a.readWinner,
			a.checkpointWinner, s.checkpointAhead, a.makePlan, s.plan, s.recordIntent,
			when(s.hasNewContainer, s.prepare),

			s.onFailure(s.bringBack),
			s.quiesce,
			s.requireCheckpoint(sandbox.CauseAdopt),
			a.makePlan, // again, since only now can nothing change
			a.copyTurns,
			a.recordSwap,

			s.onFailure(s.removeMade),
			s.create,
			s.startOrMove,
			s.onFailure(a.putFilesBack),
			a.copyFiles,
			a.overwrite,
			s.setup,
			s.onFailure(a.putNamesBack),
			a.swapNames,
			s.restoreSession,
			s.loadSession,
			a.checkpointResult,
			a.report,
			s.commit(sandbox.Running),
			a.removeAttempts,
		)
	})
}

// adoption is the saga of an [Adopt].
type adoption struct {
	*swap
	// fork makes the incoming conversation. Its source is the winner.
	fork    *fork
	planned steps.AdoptionPlan
	// winningFiles is the id of the winner's checkpoint, which the first plan settles.
	winningFiles string
}

func (a *adoption) winner() steps.Thread { return a.fork.source.Thread }

// madeBy is the try that the winner is an attempt of.
func (a *adoption) madeBy() records.Trial { return a.winner().Record.MadeBy }

func (a *adoption) readWinner() error {
	if err := a.fork.loadSource(); err != nil {
		return err
	}
	winner, base := a.winner(), a.madeBy().Base
	switch {
	case base.SandboxID != a.record.ID || base.Conversation != a.in.Ref().Name():
		return sandbox.CodeConflict.Errorf("%s is no attempt that respawn try has made of %s", winner.Record.Name, a.in.Ref())
	case winner.Record.Intent != nil || winner.Conversation.Sent != nil:
		return sandbox.CodeConflict.Errorf("%s is at work; first: respawn wait %[1]s", winner.Record.Name)
	case winner.Conversation.Turns <= base.Turns:
		return sandbox.CodeConflict.Errorf("%s has no turn of its own to adopt", winner.Record.Name)
	}
	return nil
}

// checkpointWinner stores what has changed there since its last turn.
func (a *adoption) checkpointWinner() error {
	winner := a.winner().Record
	taking := a.on(winner.Current.Host, "Checkpointing the winner")
	return ignoreLostHost(a.checkpointIfChanged(taking, winner, sandbox.CausePeriodic))
}

func (a *adoption) activityInput() steps.AdoptionInput {
	return steps.AdoptionInput{Record: a.record, Conversation: a.in.Ref().Name(), Winner: a.winner()}
}

func (a *adoption) makePlan() error {
	planned, err := get(a.anywhere("Planning the adoption"), steps.PlanAdoption, a.activityInput())
	if err != nil {
		return err
	}
	if planned.Changed != "" && !a.in.Force {
		return sandbox.CodeConflict.Errorf("%s has changed since the try began: %s\n"+
			"To replace its files and memory all the same: respawn adopt %[1]s %[3]s --force",
			a.in.Ref(), planned.Changed, a.winner().Record.Name)
	}
	a.planned = planned
	a.newestID = planned.Newest
	a.winningFiles = cmp.Or(a.winningFiles, planned.Checkpoint)
	return nil
}

// inheritedTurns is how many of the winner's first turns are not its own.
func (a *adoption) inheritedTurns() int {
	return min(a.madeBy().Base.Turns, a.winner().Conversation.ForkedAt)
}

// copyTurns makes the conversation that is to have the name, as a fork of the winner.
func (a *adoption) copyTurns() error {
	outgoing := a.planned.Conversation
	if err := a.setOutgoing(outgoing, a.planned.KeptAs); err != nil {
		return err
	}
	if err := a.fork.writeTurns(); err != nil {
		return err
	}
	a.incoming = a.fork.conversation
	a.incoming.UpdatedAt = a.now()
	if a.winner().Conversation.Parent == outgoing.ID {
		a.sharedTurns = a.inheritedTurns()
		a.noteEarlierAgent(outgoing.WithAgentOfTurn(a.sharedTurns))
	}
	a.incoming.ToldThrough = a.stamp.Epoch
	a.incoming.Notice = "This conversation goes on in the sandbox that it was forked from, with your files. " +
		"Earlier processes, and packages that you installed outside /workspace since the fork, are gone."
	return nil
}

// noteEarlierAgent lets a rewind of the winner's turns return to the agent and the model that came before them.
func (a *adoption) noteEarlierAgent(earlier records.Conversation) {
	a.incoming.EarlierAgents = earlier.EarlierAgents
	if earlier.Agent.String() != a.incoming.Agent.String() || earlier.Model != a.incoming.Model {
		span := records.AgentSpan{Through: a.sharedTurns, Agent: earlier.Agent, Model: earlier.Model}
		a.incoming.EarlierAgents = append(slices.Clip(earlier.EarlierAgents), span)
	}
}

func (a *adoption) copyFiles() error {
	in := steps.AdoptedFilesInput{
		AdoptionInput: a.activityInput(),
		Checkpoint:    a.winningFiles,
		Inherited:     a.inheritedTurns(),
		At:            a.now(),
	}
	if err := do(a.anywhere("Copying the winner's files"), steps.CopyAdoptedFiles, in); err != nil {
		return err
	}
	return a.verifyCheckpoint(a.winningFiles)
}

// report tells the user how to take the adoption back, and the other conversations' agents what it did.
func (a *adoption) report() error {
	a.keepNotice(records.Notice{Text: fmt.Sprintf("The workspace was replaced with that of an attempt of the "+
		"conversation %s, so files have changed. Running processes were ended.", a.in.Ref().Name())})
	if a.planned.Changed == "" {
		a.tellUser(fmt.Sprintf("to take the adoption back: respawn rewind %s --to %d", a.in.Ref(), a.sharedTurns))
	} else {
		a.tellUser(fmt.Sprintf("to return to what it replaced: respawn restore %s --checkpoint %s --yes && "+
			"respawn chat %[1]s/%[3]s", a.in.Sandbox, a.earlierID(), a.keptAs))
	}
	return a.reportSwap()
}

// removeAttempts follows the commit, and so cannot fail the adoption.
func (a *adoption) removeAttempts() error {
	a.runToCompletion()
	if err := a.removeSandboxes(a.madeBy(), a.planned.Attempts); err != nil {
		a.tellUser("not every attempt could be removed: " + firstLine(err.Error()))
	}
	return nil
}
