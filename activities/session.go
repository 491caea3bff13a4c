package activities

import (
	"context"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/host"
	"github.com/respawn/respawn/internal/store"
	"github.com/respawn/respawn/sandbox"
)

func (a *Activities) lastUsed(ctx context.Context, r store.Record) (store.Conversation, error) {
	all, err := a.store.Box(r.ID).Conversations(ctx)
	if err != nil {
		return store.Conversation{}, err
	}
	if len(all) == 0 {
		return store.Conversation{}, sandbox.CodeFailed.Errorf("sandbox %q has no conversation in the bucket", r.Name)
	}
	return store.LastUsed(all), nil
}

// RestoreSession puts the session blob of the conversation used last in its agent's state folder.
func (a *Activities) RestoreSession(ctx context.Context, r store.Record) (host.Seeding, error) {
	c, err := a.lastUsed(ctx, r)
	if err != nil {
		return host.Seeding{}, err
	}
	return a.host.RestoreSession(ctx, r, c)
}

// LoadInput is a sandbox, and what came of restoring a session blob there.
type LoadInput struct {
	Record  store.Record `json:"record"`
	Seeding host.Seeding `json:"seeding,omitzero"`
}

// LoadSession starts the agent of the conversation used last, by session/load or else for a bootstrap.
func (a *Activities) LoadSession(ctx context.Context, in LoadInput) (store.Loaded, error) {
	c, err := a.lastUsed(ctx, in.Record)
	if err != nil {
		return store.Loaded{}, err
	}
	attached, err := a.host.Attach(ctx, in.Record, c, in.Seeding)
	return attached.Loaded, err
}

// ForgetSession ends the agent of the conversation with an id and removes its state folder, if
// the sandbox is running. Otherwise the folder goes with its volume.
func (a *Activities) ForgetSession(ctx context.Context, in NamedInput) error {
	_, err := a.host.Guest(ctx, in.Record.Current)
	if err == nil {
		_, err = host.Ask(ctx, a.host, in.Record.Current, guestapi.Forget, in.ID)
	}
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		return nil
	}
	return err
}
