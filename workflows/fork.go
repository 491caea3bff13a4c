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
		return inOrder(s.needSandbox, s.refuseArchived, f.needFreeName, f.loadSource, f.saveInExistingSandbox)
	})
}

// Fork makes a conversation from the turns of another, which stays as it was. In a sandbox that
// exists it touches no container. Otherwise it makes the sandbox, with the files as of that turn.
func Fork(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		f := &fork{saga: s}
		if s.exists() && s.record.WasCreated() {
			return inOrder(
				s.refuseArchived, f.needFreeName, f.refuseWithSystem,
				f.loadSource, f.refuseUsersCommand,
				f.writeTurns,
				f.setNotice,
				f.saveInExistingSandbox,
			)
		}
		return inOrder(
			f.loadSource, f.initSandbox, f.planSandbox, s.recordNewSandbox,
			s.onFailure(s.erase),
			f.copyWorkspace,
			f.writeTurns,
			f.setNotice,
			f.saveInNewSandbox,
			f.snapshotSystem,
			s.prepare,
			s.create,
			s.start,
			s.inParallel((*saga).restoreSession, s.restoreWorkspace),
			s.orLeaveInError(s.setup, s.loadSession),
			f.commitSandbox,
		)
	})
}

// fork is the saga that makes a conversation. Its record is that of the sandbox that gets the conversation.
type fork struct {
	*saga
	source steps.ForkSource
	// conversation is the new one.
	conversation records.Conversation
}

// needFreeName refuses a name that is taken, unless it was this very run that took it.
func (f *fork) needFreeName() error {
	if existing := f.loaded.Conversation; existing != nil && existing.ID != f.newConversationID() {
		return sandbox.CodeConflict.Errorf("%s exists; choose another name, as in %s/NAME", f.in.Ref(), f.in.Sandbox)
	}
	return nil
}

func (f *fork) refuseWithSystem() error {
	if f.in.Origin.WithSystem {
		return sandbox.CodeInvalid.Errorf("--with-system is for a fork into a new sandbox, and %q exists", f.in.Sandbox)
	}
	return nil
}

// takesFromUser reports whether an admin is forking what a user has made.
func (f *fork) takesFromUser() bool { return f.source.Record.Owner.Restricted && !f.in.By.Restricted }

// refuseUsersCommand keeps an agent that a user has defined from running among another's secrets and files.
func (f *fork) refuseUsersCommand() error {
	isInherited := len(f.conversation.Agent.Command) > 0 && f.in.Origin.Agent.IsZero()
	if isInherited && f.takesFromUser() && f.record.Owner != f.source.Record.Owner {
		return sandbox.CodeInvalid.Errorf(
			"the agent of %s is a command of %s's, which would run in %q; name one with --agent",
			f.in.Origin.From, f.source.Record.Owner, f.record.Name)
	}
	return nil
}

// crossesSandboxes reports whether the new conversation is in another sandbox than its parent.
func (f *fork) crossesSandboxes() bool { return f.source.Record.ID != f.record.ID }

// loadSource reads the parent, and starts from it.
func (f *fork) loadSource() error {
	in := steps.SourceInput{Origin: f.in.Origin, By: f.in.By}
	source, err := get(f.local("Reading the parent"), steps.LoadSource, in)
	if err != nil {
		return err
	}
	f.startFrom(source)
	return nil
}

// startFrom makes the new conversation's record, with no turns yet.
func (f *fork) startFrom(source steps.ForkSource) {
	f.source = source
	f.conversation = f.emptyConversation()
	f.conversation.Parent = source.Conversation.ID
	f.conversation.Agent, f.conversation.Model = f.chooseAgentAndModel()
}

// chooseAgentAndModel returns those of the parent, unless the request names others. Where one is
// empty, the conversation follows its sandbox's spec.
func (f *fork) chooseAgentAndModel() (sandbox.Agent, string) {
	origin, parent := f.in.Origin, f.source.Conversation.WithAgentOfTurn(f.source.At)
	parentAgent, parentModel := parent.AgentAndModel(f.source.Record.Settings.Spec)
	if !origin.Agent.IsZero() && origin.Agent.String() != parentAgent.String() {
		// The parent's model means nothing to another agent.
		return origin.Agent, origin.Model
	}
	joinsAnotherSandbox := f.record.WasCreated() && f.crossesSandboxes()
	if joinsAnotherSandbox && parentAgent.String() != f.record.Settings.Spec.Agent.String() {
		// Following this sandbox's spec would change the agent.
		return parentAgent, cmp.Or(origin.Model, parentModel)
	}
	return parent.Agent, cmp.Or(origin.Model, parent.Model)
}

func (f *fork) activityInput() steps.ForkInput {
	return steps.ForkInput{
		Origin: f.in.Origin,
		Source: f.source,
		By:     f.in.By,
		Target: steps.Thread{Record: f.record, Conversation: f.conversation},
	}
}

func (f *fork) writeTurns() error {
	writing := f.anywhere("Writing the fork's turns")
	// An unedited fork within a sandbox shares its parent's turns and copies nothing, so it is quick.
	writing.isLocal = !f.crossesSandboxes() && f.in.Origin.Thread == "" && f.in.Origin.Drop == nil
	written, err := get(writing, steps.WriteFork, f.activityInput())
	if err != nil {
		return err
	}
	f.conversation = written
	f.conversation.ForkedAt = f.source.At
	return nil
}

// setNotice decides what the fork's agent is told in its first prompt.
func (f *fork) setNotice() error {
	notice := f.workspaceNotice()
	if notice == "" && f.conversation.Turns > 0 {
		// The fork goes on just where its parent is, so its agent has the same notices still to come.
		f.conversation.ToldThrough = f.source.Conversation.ToldThrough
		f.conversation.Notice = f.source.Conversation.Notice
		return nil
	}
	f.conversation.ToldThrough = f.stamp.Epoch
	if f.isPartOfTrial() {
		// An attempt has the files as they are now, so what its parent has yet to be told of them holds for it too.
		untold := f.source.Record.UntoldNotices(f.source.Conversation)
		f.conversation.Notice = joinNotices(append(untold, notice)...)
		return nil
	}
	f.conversation.Notice = joinNotices(importNotice(f.conversation), notice)
	if notice != "" {
		f.tellUser(notice)
	}
	return nil
}

// workspaceNotice says how the fork's files differ from what its turns show. It is empty if they do not.
func (f *fork) workspaceNotice() string {
	if f.conversation.Turns == 0 {
		return ""
	}
	if f.isPartOfTrial() {
		return "This conversation goes on in a new sandbox, with a copy of the workspace. " + f.packagesGone()
	}
	// Only a fork that makes its sandbox records an intent.
	if f.intentRecorded {
		if f.source.Conversation.Imported.Has(f.source.At) {
			return "This conversation goes on in a new sandbox, with the newest checkpoint of the workspace " +
				"that it was forked from, since the turn was imported and has none of its own."
		}
		const notice = "This conversation goes on in a new sandbox, " +
			"with the workspace as it was at the turn that it was forked from."
		if f.in.Origin.WithSystem {
			return notice
		}
		return notice + " " + f.packagesGone()
	}
	if f.crossesSandboxes() {
		return "This conversation goes on in another sandbox, whose files are not those of the earlier turns."
	}
	parent := f.source.Conversation
	parentWentOn := f.source.At < parent.Turns || parent.Sent != nil
	sessionIsBehind := f.conversation.Session.Turn < f.source.At
	if parentWentOn || sessionIsBehind {
		return "This conversation was forked or edited, and the workspace was not rewound: " +
			"files may have changed in ways that it does not show."
	}
	return ""
}

// saveInExistingSandbox writes the conversation with the request's receipt, which ends the fork.
func (f *fork) saveInExistingSandbox() error {
	if !f.crossesSandboxes() {
		f.tellUser(fmt.Sprintf("%s shares its files and processes with %s/%s",
			f.in.Ref(), f.in.Sandbox, f.source.Conversation.Name))
	}
	f.record.ActiveAt = f.now()
	f.conversation.Stamp = f.nextStamp()
	f.reportConversation()
	writes := f.withReceipt(steps.Writes{Conversation: &f.conversation})
	return do(f.local("Saving the conversation"), steps.Save, writes)
}

func (f *fork) reportConversation() {
	view := f.record.View([]records.Conversation{f.conversation})
	f.outcome.Made = &view.Conversations[0]
}
