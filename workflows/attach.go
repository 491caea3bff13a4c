package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
)

// Attach hands a conversation's session to the agent's own terminal interface, and ends. The guest holds that
// terminal from then on, and each turn in it is an [AgentTurn].
func Attach(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runOperation(ctx, in, func(o *operation) error {
		t := &turn{operation: o}
		return o.resumingIfNeeded(
			t.recordUnfinishedTurn,
			o.needRunning,
			o.notePendingSettings,
			t.noteTerminal,
			t.openTerminal,
		)
	})
}

// noteTerminal comes before the terminal is opened, so that there is none which the record does not tell of.
func (t *turn) noteTerminal() error {
	conversation := *t.loaded.Conversation
	conversation.TerminalBoot = t.record.Boot
	conversation.TerminalBy = t.in.By.String()
	return t.saveConversation(conversation)
}

// openTerminal first records the turns that the agent has begun by itself.
func (t *turn) openTerminal() error {
	for {
		in := steps.AttachInput{Thread: t.thread(), At: t.now()}
		agent, err := get(t.onHost(api.StepLoadingConversation), steps.OpenTerminal, in)
		if err != nil {
			return err
		}
		if !agent.OwnTurn {
			t.noteWhatAgentIsNotTold(agent)
			return nil
		}
		if err := t.recordAgentTurnFirst(); err != nil {
			return err
		}
	}
}

// noteWhatAgentIsNotTold gives the user the notices that a prompt would have given the agent.
func (t *turn) noteWhatAgentIsNotTold(agent steps.AttachedAgent) {
	t.noteMemory(agent.LoadedAgent)
	notices := t.record.UntoldNotices(*t.loaded.Conversation)
	if agent.Notice != "" {
		notices = append(notices, agent.Notice)
	}
	for _, notice := range notices {
		t.tellUser(notice)
	}
	if len(notices) > 0 {
		t.tellUser("in its own terminal the agent is not told of this, so mention it if it matters")
	}
}
