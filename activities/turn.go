package activities

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/host"
	"github.com/respawn/respawn/internal/store"
	"github.com/respawn/respawn/internal/wire"
	"github.com/respawn/respawn/sandbox"
)

// Thread is a conversation and its sandbox.
type Thread struct {
	Record       store.Record       `json:"record"`
	Conversation store.Conversation `json:"conversation"`
}

func (a *Activities) text(ctx context.Context, r store.Record, upload string) (string, error) {
	text, err := store.ReadAll(a.store.OpenUpload(ctx, r.Name, upload))
	if len(text) > sandbox.MaxPromptBytes {
		return "", sandbox.CodeInvalid.Errorf("the prompt is over the limit of %s", sandbox.Size(sandbox.MaxPromptBytes))
	}
	return string(text), err
}

// AttachInput is a thread that is about to get the prompt in an upload.
type AttachInput struct {
	Thread
	Prompt string    `json:"prompt"`
	At     time.Time `json:"at"`
}

// Ready is an agent that waits for a prompt, and the workspace as it is then.
type Ready struct {
	host.Attached
	Before checkpoint.Snapshot `json:"before,omitempty"`
}

// AttachAgent gets a conversation's agent running. Meanwhile it checkpoints what has changed since
// the last turn, so that this turn's changes can be told apart.
func (a *Activities) AttachAgent(ctx context.Context, in AttachInput) (ready Ready, err error) {
	if _, err := a.text(ctx, in.Record, in.Prompt); err != nil {
		return ready, err
	}
	if _, err := a.host.Guest(ctx, in.Record.Current); err != nil {
		return ready, err
	}
	before := make(chan store.Checkpoint, 1)
	go func() {
		taken, _ := a.host.Checkpoint(ctx, in.Record, host.Order{At: in.At, Cause: sandbox.CauseBeforeTurn, IfChanged: true}) // the turn's own reports a failure
		before <- taken
	}()
	ready.Attached, err = a.host.Attach(ctx, in.Record, in.Conversation, host.Seeding{})
	ready.Before = (<-before).Layers
	return ready, err
}

// SendInput is a thread whose next turn is marked as sent.
type SendInput struct {
	Thread
	// Agent is nil for a turn that an earlier workflow sent, which is only followed.
	Agent *host.Attached `json:"agent,omitempty"`
	// HostLost says that there is no journal to be had.
	HostLost bool `json:"host_lost,omitempty"`
}

// SendPrompt gives the agent the prompt, unless it has had it, follows the turn to its end, and stores its events.
func (a *Activities) SendPrompt(ctx context.Context, in SendInput) (host.Ended, error) {
	var started guestapi.Started
	prompt, err := a.text(ctx, in.Record, in.Conversation.Sent.Prompt)
	switch {
	case sandbox.CodeOf(err) != "": // no prompt began the turn, or this retry is so late that the upload has expired
		prompt, err = in.Conversation.Sent.Title, nil
	case err == nil && in.Agent != nil && !in.HostLost:
		started, err = a.host.Send(ctx, in.Record, in.Conversation, in.Agent.Knows, prompt)
	}
	if err != nil {
		return host.Ended{}, err
	}
	ended, err := a.host.Collect(ctx, in.Record, in.Conversation, prompt, in.HostLost)
	ended.Untold = started.Withheld
	return ended, err
}

// FindOwnTurn returns the mark for a turn that a thread's agent has begun by itself, or nil.
func (a *Activities) FindOwnTurn(ctx context.Context, in Thread) (*store.Sent, error) {
	return a.host.FindOwnTurn(ctx, in.Record, in.Conversation)
}

// EndInput ends a thread's live turn for a reason.
type EndInput struct {
	Thread
	Reason sandbox.StopReason `json:"reason"`
}

// EndTurn ends a turn, if it is live, and the tools that it started.
func (a *Activities) EndTurn(ctx context.Context, in EndInput) error {
	return a.host.EndTurn(ctx, in.Record, guestapi.EndTurnInput{TurnID: host.NextTurn(in.Conversation), Reason: in.Reason})
}

// ProbeGuest stops the container of a guest that does not answer, which ends its turns.
func (a *Activities) ProbeGuest(ctx context.Context, r store.Record) error {
	return a.host.Probe(ctx, r)
}

// TurnCheckpointInput is a thread whose turn ended at a time.
type TurnCheckpointInput struct {
	Thread
	At time.Time `json:"at"`
}

// CheckpointTurn stores the session blob and the workspace.
func (a *Activities) CheckpointTurn(ctx context.Context, in TurnCheckpointInput) (host.Saved, error) {
	return a.host.CheckpointTurn(ctx, in.Record, in.Conversation, in.At)
}

// SteerInput is a message for a thread's live turn.
type SteerInput struct {
	Thread
	Request wire.Request `json:"request"`
}

// SteerTurn returns the turn that the agent took the message into, or 0.
func (a *Activities) SteerTurn(ctx context.Context, in SteerInput) (int, error) {
	text, err := a.text(ctx, in.Record, in.Request.Prompt.Upload)
	if err != nil {
		return 0, err
	}
	guest, err := a.host.Guest(ctx, in.Record.Current)
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return guestapi.Steer.Do(ctx, guest, guestapi.SteerInput{Conversation: in.Conversation.ID, ID: in.Request.ID, Text: text})
}
