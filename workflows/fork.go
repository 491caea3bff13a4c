package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// NewConversation adds an empty conversation to a sandbox. It touches no container.
func NewConversation(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		f := &fork{saga: s}
		return inOrder(s.needSandbox, s.refuseArchived, f.needFreeName, f.loadSource, f.save)
	})
}

// Fork makes a conversation from the turns of another, which stays as it was. In a sandbox that
// exists it touches no container. Otherwise it makes the sandbox, with the files as of that turn.
func Fork(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		f := &fork{saga: s}
		if s.exists() && s.record.WasCreated() {
			return inOrder(s.refuseArchived, f.needFreeName, f.refuseSystem, f.loadSource, f.writeTurns, f.save)
		}
		return inOrder(
			f.loadSource, f.conceive, f.plan, s.begin,
			s.onFailure(s.erase),
			f.copyWorkspace,
			f.writeTurns,
			func() error { return s.saveConversation(f.conversation) },
			f.snapshotSystem,
			s.prepare,
			s.create,
			s.start,
			s.meanwhile((*saga).restoreSession, s.restoreWorkspace),
			s.orLeaveInError(s.setup, s.loadSession),
			f.commit,
		)
	})
}

type fork struct {
	*saga
	source       steps.ForkSource
	conversation records.Conversation
}

func (f *fork) needFreeName() error {
	if c := f.loaded.Conversation; c != nil && c.ID != f.blankConversation().ID {
		return sandbox.CodeConflict.Errorf("%s exists; choose another name, as in %s/NAME", f.in.Ref(), f.in.Sandbox)
	}
	return nil
}

func (f *fork) refuseSystem() error {
	if f.in.Origin.WithSystem {
		return sandbox.CodeInvalid.Errorf("--with-system is for a fork into a new sandbox, and %q exists", f.in.Sandbox)
	}
	return nil
}

// loadSource reads the parent. The new conversation has its agent and model, unless told otherwise.
func (f *fork) loadSource() (err error) {
	origin := f.in.Origin
	if f.source, err = get(f.inline("Reading the parent"), steps.LoadSource, origin); err != nil {
		return err
	}
	parent, c := f.source.Conversation, f.blankConversation()
	c.Parent, c.Agent, c.Model = parent.ID, parent.Agent, parent.Model
	agent, model := parent.AgentAndModel(f.source.Record.Settings.Spec)
	if f.record.WasCreated() && f.elsewhere() && agent.String() != f.record.Settings.Spec.Agent.String() {
		c.Agent, c.Model = agent, model
	}
	if !origin.Agent.IsZero() && origin.Agent.String() != agent.String() {
		c.Agent, c.Model = origin.Agent, ""
	}
	c.Model = cmp.Or(origin.Model, c.Model)
	f.conversation = c
	return nil
}

func (f *fork) elsewhere() bool { return f.source.Record.ID != f.record.ID }

func (f *fork) input() steps.ForkInput {
	return steps.ForkInput{Origin: f.in.Origin, Source: f.source, Target: steps.Thread{Record: f.record, Conversation: f.conversation}}
}

func (f *fork) writeTurns() (err error) {
	writing := f.anywhere("Writing the fork's turns")
	origin := f.in.Origin
	writing.local = !f.elsewhere() && origin.Thread == "" && origin.Drop == nil // it copies nothing
	if f.conversation, err = get(writing, steps.WriteFork, f.input()); err != nil {
		return err
	}
	c, parent := &f.conversation, f.source.Conversation
	c.ForkedAt, c.Told, c.Notice = f.source.At, f.stamp.Epoch, ""
	switch {
	case c.Turns == 0:
	case f.begun:
		c.Notice = "This conversation goes on in a new sandbox, with the workspace as it was at the turn that it was forked from."
		if !origin.WithSystem {
			c.Notice += " " + packagesGone
		}
	case f.elsewhere():
		c.Notice = "This conversation goes on in another sandbox, whose files are not those of the earlier turns."
	case f.source.At < parent.Turns || parent.Sent != nil || c.Session.Turn < f.source.At:
		c.Notice = "This conversation was forked or edited, and the workspace was not rewound: files may have changed in ways that it does not show."
	default:
		c.Told, c.Notice = parent.Told, parent.Notice
		return nil
	}
	if c.Notice != "" {
		f.notice(c.Notice)
	}
	return nil
}

// save ends a fork within a sandbox that exists.
func (f *fork) save() error {
	if !f.elsewhere() {
		f.notice(fmt.Sprintf("%s shares its files and processes with %s/%s", f.in.Ref(), f.in.Sandbox, f.source.Conversation.Name))
	}
	f.record.ActiveAt, f.conversation.Stamp = f.now(), f.nextStamp()
	f.noteMade()
	return do(f.inline("Saving the conversation"), steps.Save, f.withReceipt(steps.Writes{Conversation: &f.conversation}))
}

// commit ends a fork that made its sandbox.
func (f *fork) commit() error {
	f.record.State = sandbox.Running // the commit's receipt has the conversation as a running sandbox shows it
	f.noteMade()
	return f.saga.commit(sandbox.Running)()
}

func (f *fork) noteMade() {
	f.outcome.Made = &f.record.View([]records.Conversation{f.conversation}).Conversations[0]
}

func (f *fork) conceive() error {
	err := f.saga.conceive(f.source.Record.Settings)()
	f.conversation.ID = f.blankConversation().ID
	return err
}

// plan keeps a fork that brings the system along on its source's host, where that image is made.
func (f *fork) plan() error {
	from := f.source.Record
	switch {
	case !f.in.Origin.WithSystem:
		return f.planClean()
	case from.Current.Container == "":
		return sandbox.CodeConflict.Errorf("--with-system needs the container of sandbox %q, which is %s", from.Name, from.State)
	}
	f.record.Current = f.before.NextPlacement(from.Current.Host, f.stamp.Epoch)
	f.record.Current.System = "respawn-system-" + f.record.ID
	f.notice(fmt.Sprintf("all that was written outside /workspace in %q comes along as it is now, tokens in files such as .npmrc too", from.Name))
	return nil
}

func (f *fork) snapshotSystem() error {
	if !f.in.Origin.WithSystem {
		return nil
	}
	return do(f.onHost("Saving the system"), steps.SnapshotSystem, steps.SnapshotInput{
		Container: f.source.Record.Current.Container, Image: f.record.Current.System, SandboxID: f.record.ID,
	})
}

// copyWorkspace brings the files of the turn. A fork at 0 has no turn, and gets them as they are now.
func (f *fork) copyWorkspace() error {
	if from := f.source.Record; f.source.At == 0 && from.State == sandbox.Running {
		_, err := f.takeCheckpoint(f.on(from.Current.Host, "Checkpointing the parent").optional(), from, steps.CheckpointOrder{Cause: sandbox.CausePeriodic, IfChanged: true})
		if err := f.goOnWithout(unlessLost(err)); err != nil {
			return err
		}
	}
	return do(f.anywhere("Copying the workspace"), steps.CopyWorkspace, f.input())
}
