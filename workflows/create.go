package workflows

import (
	"encoding/hex"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Create makes a sandbox and its main conversation. If that fails, nothing is left, unless only
// install.sh, setup or the agent failed.
func Create(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runSaga(ctx, in, func(s *saga) error {
		settings, err := applyChange(records.Settings{}, in.Change)
		if err != nil {
			return err
		}
		if s.exists() && s.record.WasCreated() {
			return sandbox.CodeConflict.Errorf("sandbox %q exists; choose another name, or: respawn rm %[1]s", in.Sandbox)
		}
		s.initRecord(settings)
		return inOrder(
			s.planClean, s.recordNewSandbox,
			s.onFailure(s.erase),
			s.storeUploadedFiles,
			s.saveEmptyConversation,
			s.prepareWithGuess,
			s.create,
			s.start,
			s.clone,
			s.orLeaveInError(s.install, s.setup, s.loadSession),
			when(s.isPartOfTrial, s.reportMainConversation),
			s.commit(sandbox.Running),
		)
	})
}

// initRecord gives the saga the record of a sandbox that has never had a container, as if it had found that.
func (s *saga) initRecord(settings records.Settings) {
	id := s.uniqueID()
	s.before = records.Sandbox{
		ID:        hex.EncodeToString(id[:8]),
		Name:      s.in.Sandbox,
		Owner:     s.in.By,
		MadeBy:    s.in.PartOf,
		State:     sandbox.Stopped,
		Settings:  settings,
		CreatedAt: s.now(),
		ActiveAt:  s.now(),
	}
	s.record = s.before
	s.loaded.Record = &s.before
}

// newConversationID is the id of the conversation that this run makes.
func (s *saga) newConversationID() string { return records.ConversationID(s.record.ID, s.uniqueID()) }

func (s *saga) emptyConversation() records.Conversation {
	return records.Conversation{
		ID:        s.newConversationID(),
		Name:      s.in.Ref().Name(),
		Title:     s.in.Origin.Title,
		CreatedAt: s.now(),
		UpdatedAt: s.now(),
	}
}

func (s *saga) saveEmptyConversation() error { return s.saveConversation(s.emptyConversation()) }

func (s *saga) isPartOfTrial() bool { return !s.in.PartOf.IsZero() }

func (s *saga) reportMainConversation() error {
	s.outcome.Made = new(s.record.ConversationView(*s.loaded.Conversation))
	return nil
}
