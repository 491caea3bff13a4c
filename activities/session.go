package activities

import (
	"context"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// RestoreSession puts the session blob of the conversation used last in its agent's state folder.
func (a *Activities) RestoreSession(ctx context.Context, record records.Sandbox) (steps.SessionRestore, error) {
	conversation, err := a.lastUsedConversation(ctx, record)
	if err != nil {
		return steps.SessionRestore{}, err
	}
	return a.engine.RestoreSession(ctx, record, conversation)
}

// LoadSession starts the agent of the conversation used last: on its own session if that can be
// loaded, and otherwise on a new one, which the next prompt bootstraps.
func (a *Activities) LoadSession(ctx context.Context, in steps.LoadSessionInput) (records.LoadedAgent, error) {
	conversation, err := a.lastUsedConversation(ctx, in.Record)
	if err != nil {
		return records.LoadedAgent{}, err
	}
	attached, err := a.engine.AttachAgent(ctx, in.Record, conversation, in.Seeding)
	return attached.LoadedAgent, err
}

// ForgetSession ends the agent of the conversation with an id and removes its state folder, if
// the sandbox is running. Otherwise the folder goes with its volume.
func (a *Activities) ForgetSession(ctx context.Context, in steps.ItemInput) error {
	// A paused guest may still be connected, and would leave the call unanswered.
	if _, err := a.engine.Guest(ctx, in.Record.Current); err != nil {
		return ignoreNotRunning(err)
	}
	_, err := engine.QuickCall(ctx, a.engine, in.Record.Current, guestapi.Forget, in.ID)
	return ignoreNotRunning(err)
}

func ignoreNotRunning(err error) error {
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		return nil
	}
	return err
}

func (a *Activities) lastUsedConversation(ctx context.Context, record records.Sandbox) (records.Conversation, error) {
	conversations, err := a.store.Box(record.ID).Conversations(ctx)
	if err != nil {
		return records.Conversation{}, err
	}
	if len(conversations) == 0 {
		err := sandbox.CodeFailed.Errorf("sandbox %q has no conversation in the bucket", record.Name)
		return records.Conversation{}, err
	}
	return records.LastUsed(conversations), nil
}
