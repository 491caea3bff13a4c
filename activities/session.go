package activities

import (
	"context"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

func (a *Activities) lastUsed(ctx context.Context, r records.Sandbox) (records.Conversation, error) {
	all, err := a.store.Box(r.ID).Conversations(ctx)
	if err != nil {
		return records.Conversation{}, err
	}
	if len(all) == 0 {
		return records.Conversation{}, sandbox.CodeFailed.Errorf("sandbox %q has no conversation in the bucket", r.Name)
	}
	return records.LastUsed(all), nil
}

// RestoreSession puts the session blob of the conversation used last in its agent's state folder.
func (a *Activities) RestoreSession(ctx context.Context, r records.Sandbox) (steps.SessionRestore, error) {
	c, err := a.lastUsed(ctx, r)
	if err != nil {
		return steps.SessionRestore{}, err
	}
	return a.engine.RestoreSession(ctx, r, c)
}

// LoadSession starts the agent of the conversation used last, by session/load or else for a bootstrap.
func (a *Activities) LoadSession(ctx context.Context, in steps.LoadSessionInput) (records.LoadedAgent, error) {
	c, err := a.lastUsed(ctx, in.Record)
	if err != nil {
		return records.LoadedAgent{}, err
	}
	attached, err := a.engine.Attach(ctx, in.Record, c, in.Seeding)
	return attached.LoadedAgent, err
}

// ForgetSession ends the agent of the conversation with an id and removes its state folder, if
// the sandbox is running. Otherwise the folder goes with its volume.
func (a *Activities) ForgetSession(ctx context.Context, in steps.ItemInput) error {
	_, err := a.engine.Guest(ctx, in.Record.Current)
	if err == nil {
		_, err = engine.Ask(ctx, a.engine, in.Record.Current, guestapi.Forget, in.ID)
	}
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		return nil
	}
	return err
}
