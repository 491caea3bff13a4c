package activities

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/store"
	"github.com/respawn/respawn/internal/wire"
	"github.com/respawn/respawn/sandbox"
)

// Loaded is what the bucket says of a request's sandbox.
type Loaded struct {
	// Record and Conversation are nil for what does not exist.
	Record       *store.Record       `json:"record,omitempty"`
	Conversation *store.Conversation `json:"conversation,omitempty"`
	// Conversations counts them, for the removal of one.
	Conversations int `json:"conversations,omitempty"`
	// Receipt is set if the request has been run.
	Receipt *wire.Result `json:"receipt,omitempty"`
	// Busy says that a workflow whose entity was terminated is still at work here.
	Busy            bool          `json:"busy,omitempty"`
	HostLost        bool          `json:"host_lost,omitempty"`
	CheckpointEvery time.Duration `json:"checkpoint_every"`
	// RecordsOutcomes is what [Activities.RecordsOutcomes] returns.
	RecordsOutcomes bool `json:"records_outcomes,omitempty"`
}

// RecordsOutcomes reports whether the namespace has the search attribute for an operation's outcome.
// Setting one that it lacks would stop the workflow.
func (a *Activities) RecordsOutcomes(context.Context, struct{}) (bool, error) {
	return a.policy.RecordsOutcomes, nil
}

// Load reads the records that a request acts on.
func (a *Activities) Load(ctx context.Context, request wire.Request) (Loaded, error) {
	loaded := Loaded{CheckpointEvery: a.policy.CheckpointEvery, RecordsOutcomes: a.policy.RecordsOutcomes}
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
	loaded.Conversation = store.Named(conversations, request.Ref())
	if loaded.Busy, err = a.busy(ctx, request, loaded); err != nil {
		return loaded, err
	}
	standing, err := a.host.Standing(ctx, record.Current.Host)
	loaded.HostLost = standing.Lost
	return loaded, err
}

// concerned returns the conversations that a request needs: the one that it is about, or else all.
func concerned(ctx context.Context, box store.Box, request wire.Request) ([]store.Conversation, error) {
	if request.Conversation == "" || request.Op == wire.RemoveConversation {
		return box.Conversations(ctx)
	}
	c, err := box.Conversation(ctx, request.Ref())
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return nil, nil
	}
	return []store.Conversation{c}, err
}

// busy reports whether the workflow that the request has to follow is still running.
func (a *Activities) busy(ctx context.Context, request wire.Request, loaded Loaded) (bool, error) {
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
	progress, err := a.host.Ops.Describe(ctx, other.WorkflowID())
	return progress.Running, err
}

// Writes is records of one sandbox, which are written in this order.
type Writes struct {
	SandboxID    string              `json:"sandbox_id"`
	Turn         *store.Turn         `json:"turn,omitempty"`
	Conversation *store.Conversation `json:"conversation,omitempty"`
	Record       *store.Record       `json:"record,omitempty"`
	// Receipt is for the request with the id Request.
	Request string                      `json:"request,omitempty"`
	Receipt *store.Receipt[wire.Result] `json:"receipt,omitempty"`
}

// Save writes records.
func (a *Activities) Save(ctx context.Context, w Writes) (err error) {
	box := a.store.Box(w.SandboxID)
	if w.Turn != nil {
		err = box.SaveTurn(ctx, *w.Conversation, *w.Turn)
	}
	if err == nil && w.Conversation != nil {
		err = box.SaveConversation(ctx, *w.Conversation)
	}
	if err == nil && w.Record != nil {
		if err = a.store.Save(ctx, *w.Record); err == nil && !w.Record.Born() {
			err = a.store.Claim(ctx, *w.Record)
		}
	}
	if err == nil && w.Receipt != nil {
		err = store.SaveReceipt(ctx, box, w.Request, *w.Receipt)
	}
	return err
}

// Commit is the write that ends a saga.
func (a *Activities) Commit(ctx context.Context, w Writes) error { return a.Save(ctx, w) }

// AdoptInput names uploads that become a sandbox's own files.
type AdoptInput struct {
	SandboxID string          `json:"sandbox_id"`
	Name      string          `json:"name"`
	Uploads   sandbox.Uploads `json:"uploads"`
}

// AdoptFiles copies a spec's uploads under the sandbox's prefix.
func (a *Activities) AdoptFiles(ctx context.Context, in AdoptInput) error {
	for _, checksum := range (store.Settings{Uploads: in.Uploads}).Files() {
		if err := a.store.Box(in.SandboxID).Adopt(ctx, in.Name, checksum); err != nil {
			return err
		}
	}
	return nil
}

// EraseInput is a sandbox to forget, and the time up to which uploads under its name are its own.
type EraseInput struct {
	Record store.Record `json:"record"`
	Before time.Time    `json:"before"`
}

// Erase removes all that the bucket has of a sandbox.
func (a *Activities) Erase(ctx context.Context, in EraseInput) error {
	return a.store.Erase(ctx, in.Record, in.Before)
}

// Watch is what an entity sets its timers from.
type Watch struct {
	State           sandbox.State `json:"state"`
	ActiveAt        time.Time     `json:"active_at"`
	Idle            sandbox.Idle  `json:"idle"`
	CheckpointEvery time.Duration `json:"checkpoint_every"`
}

// Glanced is a watch, and what workflows that were cut short left unfinished.
type Glanced struct {
	Watch
	Intent bool `json:"intent,omitempty"`
	// Sent names the conversations that have a turn under way.
	Sent []string `json:"sent,omitempty"`
}

// Glance reads a sandbox for its entity.
func (a *Activities) Glance(ctx context.Context, name string) (Glanced, error) {
	record, err := a.store.Find(ctx, name)
	var conversations []store.Conversation
	if err == nil {
		conversations, err = a.store.Box(record.ID).Conversations(ctx)
	}
	if sandbox.CodeOf(err) != "" { // what is gone or unreadable has no timers
		return Glanced{Watch: Watch{State: sandbox.Removed}}, nil
	}
	glanced := Glanced{Intent: record.Intent != nil, Watch: Watch{
		State: record.State, ActiveAt: record.LastActive(conversations), Idle: record.Settings.Spec.Idle, CheckpointEvery: a.policy.CheckpointEvery,
	}}
	for _, c := range conversations {
		if c.Sent != nil {
			glanced.Sent = append(glanced.Sent, c.Name)
		}
	}
	return glanced, err
}
