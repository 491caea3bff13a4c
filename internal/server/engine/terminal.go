package engine

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// OpenTerminal readies the agent's own terminal interface on a conversation's session, unless it is open already.
// The session is first loaded as for a prompt, which restores it if need be, and shows what the agent remembers.
func (e *Engine) OpenTerminal(
	ctx context.Context, record records.Sandbox, conversation records.Conversation,
) (steps.AttachedAgent, error) {
	guest, err := e.Guest(ctx, record.Current)
	if err != nil {
		return steps.AttachedAgent{}, err
	}
	terminals, err := guestapi.ListTerminals.Do(ctx, guest, guestapi.None{})
	if errors.Is(err, guestapi.ErrUnknownCall) {
		return steps.AttachedAgent{}, sandbox.CodeConflict.Errorf("%v", err)
	}
	if err != nil || terminals[conversation.ID] == guestapi.TerminalAttached {
		return steps.AttachedAgent{}, err
	}

	agent, err := e.AttachAgent(ctx, record, conversation, steps.SessionRestore{})
	if err != nil || agent.OwnTurn {
		return agent, err
	}
	if agent.Memory == sandbox.Bootstrap {
		ref := sandbox.Ref{Sandbox: record.Name, Conversation: conversation.Name}
		return agent, sandbox.CodeConflict.Errorf("in its own terminal the agent would not know this conversation, as %s. "+
			"A prompt hands it the transcript, so first run: respawn prompt %s \"Catch up\"", agent.Reason, ref)
	}

	in, err := e.terminalInput(ctx, record, conversation)
	if err != nil {
		return agent, err
	}
	opened, err := guestapi.OpenTerminal.Do(ctx, guest, in)
	agent.OwnTurn = opened.OwnTurn
	if len(opened.EndedJobs) > 0 {
		agent.Notice = guestapi.DescribeEndedJobs(opened.EndedJobs)
	}
	return agent, err
}

func (e *Engine) terminalInput(
	ctx context.Context, record records.Sandbox, conversation records.Conversation,
) (guestapi.TerminalInput, error) {
	agentInput, err := e.agentInput(ctx, record, conversation)
	if err != nil {
		return guestapi.TerminalInput{}, err
	}
	return guestapi.TerminalInput{
		AgentInput:  agentInput,
		KnownTurns:  conversation.Turns,
		TurnTimeout: record.Settings.Spec.TurnTimeout,
		GitToken:    e.renewGitToken(ctx, record),
	}, nil
}
