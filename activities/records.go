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

// Load reads the records that a request acts on. It fails if they are not for the request's token to use.
func (a *Activities) Load(ctx context.Context, request wire.Request) (steps.LoadResult, error) {
	loaded := steps.LoadResult{CheckpointEvery: a.policy.CheckpointEvery, RecordsOutcomes: a.policy.RecordsOutcomes}
	record, err := a.store.FindSandbox(ctx, request.Sandbox)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return loaded, nil
	}
	if err != nil {
		return loaded, err
	}
	if request.IsForAnothers(record.MadeBy) {
		loaded.Anothers = true
		return loaded, nil
	}
	if err := request.CheckOwner(record.Owner); err != nil {
		return loaded, err
	}
	box := a.store.Box(record.ID)
	loaded.Receipt, err = earlierResult(ctx, box, request)
	if err != nil {
		return loaded, err
	}

	conversations, err := conversationsFor(ctx, box, request)
	// A sandbox whose conversations are damaged can still be removed.
	removesDamaged := request.Op == wire.Remove && sandbox.CodeOf(err) != ""
	if err != nil && !removesDamaged {
		return loaded, err
	}
	record.ActiveAt = record.LastActive(conversations)
	loaded.Record = &record
	loaded.Conversations = len(conversations)
	loaded.Conversation = records.FindConversation(conversations, request.Ref())
	if loaded.Conversation != nil {
		// The next turn's usage is added to the summary's. A damaged turn must not stop the request.
		*loaded.Conversation, err = box.Summarized(ctx, *loaded.Conversation)
		if err != nil && sandbox.CodeOf(err) == "" {
			return loaded, err
		}
	}

	loaded.Busy, err = a.isPredecessorRunning(ctx, request, loaded)
	if err != nil {
		return loaded, err
	}
	liveness, err := a.fleet.Liveness(ctx, record.Current.Host)
	loaded.HostLost = liveness.Lost
	return loaded, err
}

// earlierResult returns the result in a request's receipt, or nil if the request has not been run. It
// fails if the request's id was used for another request.
func earlierResult(ctx context.Context, box store.Box, request wire.Request) (*wire.Result, error) {
	receipt, err := store.FindReceipt[wire.Result](ctx, box, request.ID)
	if err != nil || receipt == nil {
		return nil, err
	}
	if receipt.Digest != request.Digest() {
		return nil, request.ErrReused()
	}
	return &receipt.Result, nil
}

// conversationsFor returns the conversations that a request needs: the one that it is about, or else all.
// A conversation's removal needs all, to know whether it takes the last.
func conversationsFor(ctx context.Context, box store.Box, request wire.Request) ([]records.Conversation, error) {
	if request.Conversation == "" || request.Op == wire.RemoveConversation {
		return box.Conversations(ctx)
	}
	conversation, err := box.Conversation(ctx, request.Ref())
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return nil, nil
	}
	return []records.Conversation{conversation}, err
}

// isPredecessorRunning reports whether the workflow of an earlier request, which this one must not
// overlap, is still running. That happens when the entity that started it was terminated.
func (a *Activities) isPredecessorRunning(
	ctx context.Context, request wire.Request, loaded steps.LoadResult,
) (bool, error) {
	predecessor := wire.Request{Sandbox: request.Sandbox, ID: predecessorID(request, loaded)}
	if predecessor.ID == "" || predecessor.ID == request.ID {
		return false, nil
	}
	progress, err := a.dispatch.Describe(ctx, predecessor.WorkflowID())
	return progress.Running, err
}

// predecessorID returns the id of the request that the records show as unfinished in this request's lane, or "".
func predecessorID(request wire.Request, loaded steps.LoadResult) string {
	lane := request.Op.Lane()
	if lane == wire.LifecycleLane && loaded.Record.Intent != nil {
		return loaded.Record.Intent.Request
	}
	// A summary is written in a fork of its own, so it need not wait for the conversation's turn.
	usesConversation := lane == wire.TurnLane && request.Op != wire.Summarize
	if usesConversation && loaded.Conversation != nil && loaded.Conversation.Sent != nil {
		return loaded.Conversation.Sent.Request
	}
	return ""
}

// Save writes records. Each goes before the one that refers to it or reports it as done, so a Save
// that is cut short leaves no record that promises what the bucket lacks.
func (a *Activities) Save(ctx context.Context, writes steps.Writes) error {
	box := a.store.Box(writes.SandboxID)
	if writes.Turn != nil {
		if err := box.SaveTurn(ctx, *writes.Conversation, *writes.Turn); err != nil {
			return err
		}
	}
	if writes.Conversation != nil {
		if err := box.SaveConversation(ctx, *writes.Conversation); err != nil {
			return err
		}
	}
	if writes.Record != nil {
		if err := a.saveSandbox(ctx, *writes.Record); err != nil {
			return err
		}
	}
	if writes.Receipt != nil {
		return store.SaveReceipt(ctx, box, writes.Request, *writes.Receipt)
	}
	return nil
}

// saveSandbox saves a record and, for a sandbox that is being created, gives it its name.
func (a *Activities) saveSandbox(ctx context.Context, record records.Sandbox) error {
	if err := a.store.SaveSandbox(ctx, record); err != nil {
		return err
	}
	if record.WasCreated() {
		return nil
	}
	return a.store.Claim(ctx, record)
}

// Commit is [Activities.Save] under another name, for the write that ends a saga.
func (a *Activities) Commit(ctx context.Context, writes steps.Writes) error {
	return a.Save(ctx, writes)
}

// AdoptFiles copies a spec's uploads under the sandbox's prefix.
func (a *Activities) AdoptFiles(ctx context.Context, in steps.AdoptInput) error {
	box := a.store.Box(in.SandboxID)
	settings := records.Settings{Uploads: in.Uploads}
	for _, checksum := range settings.Files() {
		if err := box.CopyUpload(ctx, in.Name, checksum); err != nil {
			return err
		}
	}
	return nil
}

// Erase removes all that the bucket has of a sandbox.
func (a *Activities) Erase(ctx context.Context, in steps.EraseInput) error {
	return a.store.Erase(ctx, in.Record, in.Before)
}

// ReadEntityState reads what a sandbox's entity needs to set its timers and to repair unfinished work.
func (a *Activities) ReadEntityState(ctx context.Context, name string) (steps.EntityState, error) {
	state, err := a.readEntityState(ctx, name)
	if sandbox.CodeOf(err) != "" {
		// A sandbox that is gone or cannot be read has no timers.
		return steps.EntityState{TimerState: steps.TimerState{State: sandbox.Removed}}, nil
	}
	return state, err
}

func (a *Activities) readEntityState(ctx context.Context, name string) (steps.EntityState, error) {
	record, err := a.store.FindSandbox(ctx, name)
	if err != nil {
		return steps.EntityState{}, err
	}
	conversations, err := a.store.Box(record.ID).Conversations(ctx)
	if err != nil {
		return steps.EntityState{}, err
	}
	state := steps.EntityState{
		TimerState: steps.TimerState{
			State:           record.State,
			ActiveAt:        record.LastActive(conversations),
			Idle:            record.Settings.Spec.Idle,
			CheckpointEvery: a.policy.CheckpointEvery,
		},
		Owner:  record.Owner,
		MadeBy: record.MadeBy,
		Intent: record.Intent != nil,
	}
	for _, conversation := range conversations {
		if conversation.Sent != nil {
			state.Sent = append(state.Sent, conversation.Name)
		}
	}
	return state, nil
}
