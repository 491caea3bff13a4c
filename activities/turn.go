package activities

import (
	"context"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

func (a *Activities) text(ctx context.Context, r records.Sandbox, upload string) (string, error) {
	text, err := store.ReadAll(a.store.OpenUpload(ctx, r.Name, upload))
	if len(text) > sandbox.MaxPromptBytes {
		return "", sandbox.CodeInvalid.Errorf("the prompt is over the limit of %s", sandbox.Size(sandbox.MaxPromptBytes))
	}
	return string(text), err
}

// AttachAgent gets a conversation's agent running. Meanwhile it checkpoints what has changed since
// the last turn, so that this turn's changes can be told apart.
func (a *Activities) AttachAgent(ctx context.Context, in steps.AttachInput) (ready steps.AttachResult, err error) {
	if _, err := a.text(ctx, in.Record, in.Prompt); err != nil {
		return ready, err
	}
	if _, err := a.engine.Guest(ctx, in.Record.Current); err != nil {
		return ready, err
	}
	before := make(chan records.Checkpoint, 1)
	go func() {
		taken, _ := a.engine.Checkpoint(ctx, in.Record, steps.CheckpointOrder{At: in.At, Cause: sandbox.CauseBeforeTurn, IfChanged: true}) // the turn's own reports a failure
		before <- taken
	}()
	ready.AttachedAgent, err = a.engine.Attach(ctx, in.Record, in.Conversation, steps.SessionRestore{})
	ready.Before = (<-before).Layers
	return ready, err
}

// SendPrompt gives the agent the prompt, unless it has had it, follows the turn to its end, and stores its events.
func (a *Activities) SendPrompt(ctx context.Context, in steps.SendInput) (steps.TurnEnd, error) {
	var started guestapi.Started
	prompt, err := a.text(ctx, in.Record, in.Conversation.Sent.Prompt)
	switch {
	case sandbox.CodeOf(err) != "": // no prompt began the turn, or this retry is so late that the upload has expired
		prompt, err = in.Conversation.Sent.Title, nil
	case err == nil && in.Agent != nil && !in.HostLost:
		started, err = a.engine.Send(ctx, in.Record, in.Conversation, in.Agent.Knows, prompt)
	}
	if err != nil {
		return steps.TurnEnd{}, err
	}
	ended, err := a.engine.Collect(ctx, in.Record, in.Conversation, prompt, in.HostLost)
	ended.Untold = started.Withheld
	return ended, err
}

// FindOwnTurn returns the mark for a turn that a thread's agent has begun by itself, or nil.
func (a *Activities) FindOwnTurn(ctx context.Context, in steps.Thread) (*records.SentTurn, error) {
	return a.engine.FindOwnTurn(ctx, in.Record, in.Conversation)
}

// EndTurn ends a turn, if it is live, and the tools that it started.
func (a *Activities) EndTurn(ctx context.Context, in steps.EndTurnInput) error {
	return a.engine.EndTurn(ctx, in.Record, guestapi.EndTurnInput{TurnID: engine.NextTurn(in.Conversation), Reason: in.Reason})
}

// ProbeGuest stops the container of a guest that does not answer, which ends its turns.
func (a *Activities) ProbeGuest(ctx context.Context, r records.Sandbox) error {
	return a.engine.Probe(ctx, r)
}

// CheckpointTurn stores the session blob and the workspace.
func (a *Activities) CheckpointTurn(ctx context.Context, in steps.TurnCheckpointInput) (steps.TurnCheckpoint, error) {
	return a.engine.CheckpointTurn(ctx, in.Record, in.Conversation, in.At)
}

// SteerTurn returns the turn that the agent took the message into, or 0.
func (a *Activities) SteerTurn(ctx context.Context, in steps.SteerInput) (int, error) {
	text, err := a.text(ctx, in.Record, in.Request.Prompt.Upload)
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
	return guestapi.Steer.Do(ctx, guest, guestapi.SteerInput{Conversation: in.Conversation.ID, ID: in.Request.ID, Text: text})
}
