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

// Import makes a conversation from a session that was made elsewhere, in a sandbox that need not be running.
// It takes the place of one that has its name and no turns.
func Import(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		i := &importing{fork: &fork{saga: s}}
		return inOrder(
			s.needSandbox, s.refuseArchived, i.needUnusedName,
			i.writeSession,
			i.saveInExistingSandbox,
			i.endReplacedAgent,
		)
	})
}

// importing is a fork whose parent is a session file.
type importing struct {
	*fork
	// replaced is the conversation with no turns that had the name. Its ID is "" if there was none.
	// The new one has another id, since the guest may hold an empty session under the old.
	replaced records.Conversation
}

func (i *importing) needUnusedName() error {
	existing := i.loaded.Conversation
	if existing == nil || existing.Turns > 0 || existing.Sent != nil {
		return i.needFreeName()
	}
	// A turn that is still starting its agent has left no sign in its conversation's record.
	if i.hadLiveTurns() {
		return sandbox.CodeConflict.Errorf(
			"a turn is under way in sandbox %q, and may be the first of %s; wait, or choose a new name, as in %[1]s/NAME",
			i.in.Sandbox, i.in.Ref())
	}
	i.replaced = *existing
	return nil
}

func (i *importing) writeSession() error {
	empty := i.emptyConversation()
	empty.Title = cmp.Or(empty.Title, i.replaced.Title)
	target := steps.Thread{Record: i.record, Conversation: empty}
	in := steps.ImportInput{Upload: i.in.Origin.Session, Target: target, By: i.in.By}
	imported, err := get(i.anywhere("Writing the session's turns"), steps.WriteImport, in)
	if err != nil {
		return err
	}
	i.conversation = imported.Conversation
	i.conversation.Model = i.chooseModel()
	i.conversation.ToldThrough = i.stamp.Epoch
	i.conversation.Imported = records.Imported{Turns: i.conversation.Turns, Folder: imported.Folder}
	i.conversation.Notice = importNotice(i.conversation)
	if imported.DamagedLines > 0 {
		i.tellUser(fmt.Sprintf("lines of the session file that are cut short or damaged were left out: %d",
			imported.DamagedLines))
	}
	return nil
}

// importNotice tells the agent of an imported conversation where it is now. It is empty for any other, and for one
// whose session has a later turn, since that had the notice.
func importNotice(c records.Conversation) string {
	if c.Imported.Turns == 0 || c.Session.Turn > c.Imported.Turns {
		return ""
	}
	return fmt.Sprintf("This conversation was moved here from %s on another machine. "+
		"It goes on in a sandbox, in the folder %s: use that in place of the old one. "+
		"The files, tools and processes here may differ from what the earlier turns show.",
		cmp.Or(c.Imported.Folder, "a folder"), sandbox.ProjectDir)
}

// chooseModel keeps that of the replaced conversation, unless it is another agent's or the request names one.
func (i *importing) chooseModel() string {
	replacedAgent, _ := i.replaced.AgentAndModel(i.record.Settings.Spec)
	if replacedAgent.Name != i.conversation.Agent.Name {
		return i.in.Origin.Model
	}
	return cmp.Or(i.in.Origin.Model, i.replaced.Model)
}

func (i *importing) endReplacedAgent() error {
	if i.replaced.ID != "" && i.record.State == sandbox.Running && !i.loaded.HostLost {
		// A failure does no harm, since an idle agent ends by itself.
		in := steps.ItemInput{Record: i.record, ID: i.replaced.ID}
		_ = do(i.onHost("Ending the agent that it replaces").optional(), steps.ForgetSession, in)
	}
	return nil
}
