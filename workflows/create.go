package workflows

import (
	"encoding/hex"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Create makes a sandbox and its main conversation. If that fails, nothing is left, unless only
// setup or the agent failed.
func Create(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		settings, err := changed(records.Settings{}, in.Change)
		if err != nil {
			return err
		}
		return inOrder(
			s.conceive(settings), s.planClean, s.begin,
			s.onFailure(s.erase),
			s.adoptFiles,
			func() error { return s.saveConversation(s.blankConversation()) },
			s.prepare,
			s.create,
			s.start,
			s.clone,
			s.orLeaveInError(s.setup, s.loadSession),
			s.commit(sandbox.Running),
		)
	})
}

// conceive makes the record of a sandbox that has had no container.
func (s *saga) conceive(settings records.Settings) verb {
	return func() error {
		if s.exists() && s.record.WasCreated() {
			return sandbox.CodeConflict.Errorf("sandbox %q exists; choose another name, or: respawn rm %[1]s", s.in.Sandbox)
		}
		id := s.id()
		s.before = records.Sandbox{
			ID: hex.EncodeToString(id[:8]), Name: s.in.Sandbox, State: sandbox.Stopped, Settings: settings, CreatedAt: s.now(), ActiveAt: s.now(),
		}
		s.record, s.loaded.Record = s.before, &s.before
		return nil
	}
}

func (s *saga) blankConversation() records.Conversation {
	return records.Conversation{ID: records.ConversationID(s.record.ID, s.id()), Name: s.in.Ref().Name(), Title: s.in.Origin.Title, CreatedAt: s.now(), UpdatedAt: s.now()}
}

func (o *operation) saveConversation(c records.Conversation) error {
	c.Stamp = o.nextStamp()
	o.loaded.Conversation = &c
	return do(o.inline("Saving the conversation"), steps.Save, steps.Writes{SandboxID: o.record.ID, Conversation: &c})
}
