package workflows

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Rewind takes a conversation's memory and its sandbox's files back to an earlier turn, and leaves the sandbox
// running. The name goes to a fork of the turns that stay, and the conversation is kept whole under another name.
// With KeepWorkspace it touches no container.
func Rewind(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		r := &rewinding{swap: newSwap(s), to: in.Origin.At}
		if in.KeepWorkspace {
			return inOrder(
				s.needConversation, s.refuseArchived, r.makePlan,
				when(s.hadLiveTurns, s.endLiveTurn, r.makePlan),
				s.inspect, r.branch, r.recordSwap,

				s.onFailure(r.putNamesBack),
				r.swapNames,
				r.report,
				s.commitInSameState,
			)
		}
		return inOrder(
			s.needConversation, s.refuseArchived, s.inspect, r.makePlan, r.verifyFiles, s.plan, s.recordIntent,
			when(s.hasNewContainer, s.prepare),
			s.checkpointAhead,

			s.onFailure(s.bringBack),
			s.quiesce,
			s.requireCheckpoint(sandbox.CauseRewind),
			r.makePlan, // again, since those two steps record turns and save sessions
			r.branch,
			r.recordSwap,

			s.onFailure(s.removeMade),
			s.create,
			s.startOrMove,
			s.onFailure(r.putFilesBack),
			r.overwrite,
			s.setup,
			s.onFailure(r.putNamesBack),
			r.swapNames,
			s.restoreSession,
			s.loadSession,
			r.checkpointResult,
			r.report,
			s.commit(sandbox.Running),
		)
	})
}

// rewinding is the saga of a [Rewind].
type rewinding struct {
	*swap
	// to is the last turn that stays. If the request names none, the first plan settles it.
	to      *int
	planned steps.RewindPlan
}

func (r *rewinding) makePlan() error {
	in := steps.RewindInput{Record: r.record, Conversation: r.in.Ref().Name(), To: r.to, KeepFiles: r.in.KeepWorkspace}
	planned, err := get(r.anywhere("Planning the rewind"), steps.PlanRewind, in)
	if err != nil {
		return err
	}
	r.planned = planned
	r.to = &planned.To
	return nil
}

func (r *rewinding) verifyFiles() error { return r.verifyCheckpoint(r.planned.Checkpoint) }

// branch makes the conversation that is to have the name, as a fork of the turns that stay.
func (r *rewinding) branch() error {
	outgoing := r.planned.Conversation
	if err := r.setOutgoing(outgoing, r.planned.KeptAs); err != nil {
		return err
	}
	f := &fork{saga: r.saga}
	f.startFrom(steps.ForkSource{Thread: steps.Thread{Record: r.record, Conversation: outgoing}, At: r.planned.To})
	if err := f.writeTurns(); err != nil {
		return err
	}
	r.incoming = f.conversation
	r.incoming.EarlierAgents = outgoing.WithAgentOfTurn(r.planned.To).EarlierAgents
	r.sharedTurns = r.planned.To
	// The sandbox's notices are withheld, since they may name what the dropped turns did, such as their jobs.
	r.incoming.ToldThrough = r.stamp.Epoch
	r.incoming.Notice = r.noticeForAgent()
	return nil
}

// noticeForAgent says how the sandbox differs from what the turns that stay show.
func (r *rewinding) noticeForAgent() string {
	if r.planned.To == 0 {
		return ""
	}
	return joinNotices(importNotice(r.incoming), r.systemNotice(), r.filesNotice())
}

func (r *rewinding) systemNotice() string {
	switch {
	case r.planned.Generation != r.record.Current.Generation:
		return "The sandbox was rebuilt. " + r.packagesGone()
	case r.in.KeepWorkspace:
		return ""
	default:
		return "The sandbox was restarted. Earlier processes are gone."
	}
}

func (r *rewinding) filesNotice() string {
	switch {
	case r.planned.KeepsEdits:
		return "Files have changed since your last turn, so read them again."
	case r.in.KeepWorkspace || r.planned.MayHoldDropped || r.planned.Generation == 0:
		return "Files may have changed since your last turn, in ways that this conversation does not show."
	default:
		return ""
	}
}

// report tells the user what became of the files, and how to return to the dropped turns.
func (r *rewinding) report() error {
	kept := sandbox.Ref{Sandbox: r.in.Sandbox, Conversation: r.planned.KeptAs}
	goOn := "respawn chat " + kept.String()
	if r.in.KeepWorkspace {
		r.tellUser("the files stay as they are")
	} else {
		r.describeFiles()
		r.keepNotice(records.Notice{Text: r.notice()}) // for the other conversations' agents
		// A sandbox with no volume had no checkpoint to take, since its newest had all its files.
		if r.outcome.Checkpoint == nil && r.planned.Newest.ID != "" {
			r.outcome.Checkpoint = &r.planned.Newest
		}
		if earlier := r.outcome.Checkpoint; earlier != nil {
			goOn = fmt.Sprintf("respawn restore %s --checkpoint %s --yes && %s", r.in.Sandbox, earlier.ID, goOn)
		}
	}
	r.tellUser(fmt.Sprintf("to return to %s: %s", describeTurns(r.planned.Dropped), goOn))
	return r.reportSwap()
}

func (r *rewinding) describeFiles() {
	plan := r.planned
	switch {
	case plan.MayHoldDropped:
		r.tellUser(fmt.Sprintf("the files are those of the checkpoint of turn %d, and may hold the start of turn %d, "+
			"which began before that was taken", plan.To, plan.Dropped.First))
	case plan.KeepsEdits:
		r.tellUser(fmt.Sprintf("the files are as they were when turn %d began, with what was changed after turn %d",
			plan.Dropped.First, plan.To))
	case plan.To == 0:
		r.tellUser("the files are as they were when turn 1 began")
	default:
		r.tellUser(fmt.Sprintf("the files are as they were at the end of turn %d", plan.To))
	}
	if len(plan.Others) > 0 {
		r.tellUser("that also undid the work of " + strings.Join(plan.Others, ", ") + " since then")
	} else if plan.UndoesEdits {
		r.tellUser("that also undid later changes which no turn made, as by exec, sync or a server")
	}
	if plan.BeforeReset {
		r.tellUser("those files are from before a reset")
	}
}

func describeTurns(turns sandbox.Range) string {
	if turns.First == turns.Last {
		return fmt.Sprintf("turn %d", turns.First)
	}
	return fmt.Sprintf("turns %d-%d", turns.First, turns.Last)
}
