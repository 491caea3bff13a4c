package activities

import (
	"context"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// RecordsOutcomes reports whether the namespace has the search attribute for an operation's outcome.
// Setting one that it lacks would stop the workflow.
func (a *Activities) RecordsOutcomes(context.Context, struct{}) (bool, error) {
	return a.policy.RecordsOutcomes, nil
}

// Load reads the records that a request acts on.
func (a *Activities) Load(ctx context.Context, request wire.Request) (steps.LoadResult, error) {
	loaded := steps.LoadResult{CheckpointEvery: a.policy.CheckpointEvery, RecordsOutcomes: a.policy.RecordsOutcomes}
	record, err := a.store.Find(ctx, request.Sandbox)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return loaded, nil
	}
	if err != nil {
		return loaded, err
	}
	box := a.store.Box(record.ID)
	switch receipt, err := store.FindReceipt[wire.Result](ctx, box, request.ID); {
	case err != nil:
		return loaded, err
	case receipt != nil && receipt.Digest != request.Digest():
		return loaded, request.ErrReused()
	case receipt != nil:
		loaded.Receipt = &receipt.Result
	}
	conversations, err := concerned(ctx, box, request)
	if err != nil && (request.Op != wire.Remove || sandbox.CodeOf(err) == "") { // what is damaged can still be removed
		return loaded, err
	}
	record.ActiveAt = record.LastActive(conversations)
	loaded.Record, loaded.Conversations = &record, len(conversations)
	loaded.Conversation = records.FindConversation(conversations, request.Ref())
	if loaded.Busy, err = a.busy(ctx, request, loaded); err != nil {
		return loaded, err
	}
	standing, err := a.fleet.Liveness(ctx, record.Current.Host)
	loaded.HostLost = standing.Lost
	return loaded, err
}

// concerned returns the conversations that a request needs: the one that it is about, or else all.
func concerned(ctx context.Context, box store.Box, request wire.Request) ([]records.Conversation, error) {
	if request.Conversation == "" || request.Op == wire.RemoveConversation {
		return box.Conversations(ctx)
	}
	c, err := box.Conversation(ctx, request.Ref())
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return nil, nil
	}
	return []records.Conversation{c}, err
}

// busy reports whether the workflow that the request has to follow is still running.
func (a *Activities) busy(ctx context.Context, request wire.Request, loaded steps.LoadResult) (bool, error) {
	other := wire.Request{Sandbox: request.Sandbox, ID: request.ID}
	switch lane := request.Op.Lane(); {
	case lane == wire.LifecycleLane && loaded.Record.Intent != nil:
		other.ID = loaded.Record.Intent.Request
	case lane == wire.TurnLane && request.Op != wire.Summarize && loaded.Conversation != nil && loaded.Conversation.Sent != nil:
		other.ID = loaded.Conversation.Sent.Request
	}
	if other.ID == request.ID || other.ID == "" {
		return false, nil
	}
	progress, err := a.dispatch.Describe(ctx, other.WorkflowID())
	return progress.Running, err
}

// Save writes records.
func (a *Activities) Save(ctx context.Context, w steps.Writes) (err error) {
	box := a.store.Box(w.SandboxID)
	if w.Turn != nil {
		err = box.SaveTurn(ctx, *w.Conversation, *w.Turn)
	}
	if err == nil && w.Conversation != nil {
		err = box.SaveConversation(ctx, *w.Conversation)
	}
	if err == nil && w.Record != nil {
		if err = a.store.Save(ctx, *w.Record); err == nil && !w.Record.WasCreated() {
			err = a.store.Claim(ctx, *w.Record)
		}
	}
	if err == nil && w.Receipt != nil {
		err = store.SaveReceipt(ctx, box, w.Request, *w.Receipt)
	}
	return err
}

// Commit is the write that ends a saga.
func (a *Activities) Commit(ctx context.Context, w steps.Writes) error { return a.Save(ctx, w) }

// AdoptFiles copies a spec's uploads under the sandbox's prefix.
func (a *Activities) AdoptFiles(ctx context.Context, in steps.AdoptInput) error {
	for _, checksum := range (records.Settings{Uploads: in.Uploads}).Files() {
		if err := a.store.Box(in.SandboxID).Adopt(ctx, in.Name, checksum); err != nil {
			return err
		}
	}
	return nil
}

// Erase removes all that the bucket has of a sandbox.
func (a *Activities) Erase(ctx context.Context, in steps.EraseInput) error {
	return a.store.Erase(ctx, in.Record, in.Before)
}

// Glance reads a sandbox for its entity.
func (a *Activities) Glance(ctx context.Context, name string) (steps.EntityState, error) {
	record, err := a.store.Find(ctx, name)
	var conversations []records.Conversation
	if err == nil {
		conversations, err = a.store.Box(record.ID).Conversations(ctx)
	}
	if sandbox.CodeOf(err) != "" { // what is gone or unreadable has no timers
		return steps.EntityState{TimerState: steps.TimerState{State: sandbox.Removed}}, nil
	}
	glanced := steps.EntityState{Intent: record.Intent != nil, TimerState: steps.TimerState{
		State: record.State, ActiveAt: record.LastActive(conversations), Idle: record.Settings.Spec.Idle, CheckpointEvery: a.policy.CheckpointEvery,
	}}
	for _, c := range conversations {
		if c.Sent != nil {
			glanced.Sent = append(glanced.Sent, c.Name)
		}
	}
	return glanced, err
}
