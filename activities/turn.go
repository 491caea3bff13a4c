package activities

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// AttachAgent gets a conversation's agent running. Meanwhile it checkpoints what has changed since
// the last turn, so that this turn's changes can be told apart.
func (a *Activities) AttachAgent(ctx context.Context, in steps.AttachInput) (steps.AttachResult, error) {
	// A prompt that cannot be sent is refused here, before its turn is marked as sent.
	prompt, err := a.readPromptWithFiles(ctx, in.Record, in.Prompt, in.Files)
	if err != nil {
		return steps.AttachResult{}, err
	}
	// Without this check, the checkpoint would start a helper container for a sandbox that is not running.
	if _, err := a.engine.Guest(ctx, in.Record.Current); err != nil {
		return steps.AttachResult{}, err
	}

	var before records.Checkpoint
	var checkpointing sync.WaitGroup
	checkpointing.Go(func() {
		order := steps.CheckpointOrder{At: in.At, Cause: sandbox.CauseBeforeTurn, IfChanged: true}
		// A failure does not hold up the turn. The checkpoint at the turn's end reports it, if it lasts.
		before, _ = a.engine.Checkpoint(ctx, in.Record, order)
	})
	agent, err := a.engine.AttachAgent(ctx, in.Record, in.Conversation, steps.SessionRestore{})
	checkpointing.Wait()
	if err == nil {
		err = a.engine.CheckFiles(ctx, in.Record, in.Conversation, prompt)
	}
	return steps.AttachResult{AttachedAgent: agent, Before: before.Layers}, err
}

// SendPrompt gives the agent the prompt, unless it has had it, follows the turn to its end, and stores its events.
func (a *Activities) SendPrompt(ctx context.Context, in steps.SendInput) (steps.TurnEnd, error) {
	var started guestapi.Started
	sent := in.Conversation.Sent
	prompt, err := a.readPromptWithFiles(ctx, in.Record, sent.Prompt, sent.Files)
	switch {
	case sandbox.CodeOf(err) != "":
		// No prompt began the turn, or this retry is so late that the upload has expired. The turn is only followed.
		prompt = engine.Prompt{Text: sent.Title}
	case err != nil:
		return steps.TurnEnd{}, err
	case in.Agent != nil && !in.HostLost:
		started, err = a.engine.SendPrompt(ctx, in.Record, in.Conversation, in.Agent.KnownTurns, prompt)
		if err != nil {
			return steps.TurnEnd{}, err
		}
	}
	end, err := a.engine.CollectTurn(ctx, in.Record, in.Conversation, prompt.Event(), in.HostLost)
	end.NoticesWithheld = started.Withheld
	return end, err
}

// FindOwnTurn returns the record that marks as sent a turn that a thread's agent has begun by itself, or nil.
func (a *Activities) FindOwnTurn(ctx context.Context, in steps.Thread) (*records.SentTurn, error) {
	return a.engine.FindOwnTurn(ctx, in.Record, in.Conversation)
}

// EndTurn ends a turn, if it is live, and the tools that it started.
func (a *Activities) EndTurn(ctx context.Context, in steps.EndTurnInput) error {
	return a.engine.EndTurn(ctx, in.Record, in.Conversation, in.Reason)
}

// ProbeGuest stops the container of a guest that does not answer, which ends its turns.
func (a *Activities) ProbeGuest(ctx context.Context, record records.Sandbox) error {
	return a.engine.ProbeGuest(ctx, record)
}

// CheckpointTurn stores the session blob and the workspace.
func (a *Activities) CheckpointTurn(ctx context.Context, in steps.TurnCheckpointInput) (steps.TurnCheckpoint, error) {
	return a.engine.CheckpointTurn(ctx, in.Record, in.Conversation, in.At)
}

// SteerTurn puts a message into a live turn. It returns that turn's number, or 0 if no turn took the message.
func (a *Activities) SteerTurn(ctx context.Context, in steps.SteerInput) (int, error) {
	text, err := a.readPrompt(ctx, in.Record, in.Request.Prompt.Upload)
	if err != nil {
		return 0, err
	}
	guest, err := a.engine.Guest(ctx, in.Record.Current)
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	message := guestapi.SteerInput{Conversation: in.Conversation.ID, ID: in.Request.ID, Text: text}
	return guestapi.Steer.Do(ctx, guest, message)
}

// readPrompt returns the text of an upload that goes to an agent as one prompt.
func (a *Activities) readPrompt(ctx context.Context, record records.Sandbox, upload string) (string, error) {
	text, err := store.ReadAll(a.store.OpenUpload(ctx, record.Name, upload))
	if len(text) > sandbox.MaxPromptBytes {
		return "", sandbox.CodeInvalid.Errorf("the prompt is over the limit of %s", maxPromptSize)
	}
	return string(text), err
}

// readPromptWithFiles returns a prompt from the upload of its text, and that of its files unless that is "".
func (a *Activities) readPromptWithFiles(
	ctx context.Context, record records.Sandbox, textUpload, filesUpload string,
) (engine.Prompt, error) {
	text, err := a.readPrompt(ctx, record, textUpload)
	prompt := engine.Prompt{Text: text}
	if err != nil || filesUpload == "" {
		return prompt, err
	}
	encoded, err := store.ReadAll(a.store.OpenUpload(ctx, record.Name, filesUpload))
	if err != nil {
		return prompt, err
	}
	if err := json.Unmarshal(encoded, &prompt.Files); err != nil {
		return prompt, sandbox.CodeInvalid.Errorf("the upload of the prompt's files is no list of files: %v", err)
	}
	return prompt, nil
}

// maxPromptSize is [sandbox.MaxPromptBytes] as messages show it.
const maxPromptSize = sandbox.Size(sandbox.MaxPromptBytes)
