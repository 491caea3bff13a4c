package activities

import (
	"context"
	"strings"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// LoadSource reads the thread that a conversation is made from. With none named, that is the main
// one or, if that has been removed, the one used last.
func (a *Activities) LoadSource(ctx context.Context, in steps.SourceInput) (steps.ForkSource, error) {
	origin := in.Origin
	record, err := a.store.FindSandbox(ctx, origin.From.Sandbox)
	if err != nil {
		return steps.ForkSource{}, err
	}
	if !in.By.MayUse(record.Owner) {
		return steps.ForkSource{}, records.ErrNoSandbox(origin.From.Sandbox)
	}
	parent, err := a.parentOf(ctx, record, origin)
	if err != nil {
		return steps.ForkSource{}, err
	}

	at := parent.Turns
	if origin.At != nil {
		at = *origin.At
	}
	if at < 0 || at > parent.Turns {
		err := sandbox.CodeNotFound.Errorf("%s has no turn %d; it has %d", origin.From, at, parent.Turns)
		return steps.ForkSource{}, err
	}
	for _, dropped := range origin.Drop {
		if dropped.First < 1 || dropped.Last > at {
			return steps.ForkSource{}, sandbox.CodeInvalid.Errorf(
				"turns %d-%d cannot be dropped: the fork has turns 1-%d", dropped.First, dropped.Last, at)
		}
	}
	return steps.ForkSource{Thread: steps.Thread{Record: record, Conversation: parent}, At: at}, nil
}

func (a *Activities) parentOf(
	ctx context.Context, record records.Sandbox, origin wire.Origin,
) (records.Conversation, error) {
	box := a.store.Box(record.ID)
	if origin.FromID != "" {
		return box.ConversationByID(ctx, origin.FromID)
	}
	parent, err := box.Conversation(ctx, origin.From)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound && origin.From.Conversation == "" {
		return a.lastUsedConversation(ctx, record)
	}
	return parent, err
}

// WriteFork stores a fork's turns and returns its record, which it leaves to be saved. The turns
// before the first that was changed keep their session blobs, and are shared if the sandbox is.
func (a *Activities) WriteFork(ctx context.Context, in steps.ForkInput) (records.Conversation, error) {
	plan, err := a.planFork(ctx, in)
	if err != nil {
		return records.Conversation{}, err
	}
	writer := forkWriter{
		from:   a.store.Box(in.Source.Record.ID),
		to:     a.store.Box(in.Target.Record.ID),
		source: in.Source,
		fork:   in.Target.Conversation,
		by:     in.By,
	}
	if err := writer.takeFirstTurns(ctx, plan.unchanged); err != nil {
		return records.Conversation{}, err
	}
	for _, revision := range plan.revisions {
		if err := writer.appendTurn(ctx, revision); err != nil {
			return records.Conversation{}, err
		}
	}
	return writer.fork, nil
}

// CopyWorkspace gives a new sandbox its source's uploaded files, and the checkpoint of the turn
// that it is forked at. At turn 0, or one that was imported, that is the newest.
func (a *Activities) CopyWorkspace(ctx context.Context, in steps.ForkInput) error {
	from := a.store.Box(in.Source.Record.ID)
	to := a.store.Box(in.Target.Record.ID)
	for _, checksum := range in.Target.Record.Settings.Files() {
		if err := to.Copy(ctx, from, store.Files, checksum); err != nil {
			return err
		}
	}
	copied, err := checkpointToFork(ctx, from, in)
	if err != nil || copied.ID == "" {
		return err
	}
	// In the new sandbox the checkpoint belongs to the first generation, and to no turn.
	copied.Generation = 1
	copied.Cause = sandbox.CauseFork
	copied.Conversation = ""
	copied.Turn = 0
	return to.CopyCheckpoint(ctx, from, copied)
}

// checkpointToFork returns the checkpoint with a source's files, or one with no id if it has none yet.
func checkpointToFork(ctx context.Context, box store.Box, in steps.ForkInput) (records.Checkpoint, error) {
	if files := in.Origin.Files; files.Checkpoint != "" {
		found, err := box.Checkpoint(ctx, files.Checkpoint)
		if files.BeforeTurn {
			found.Layers = found.Before
		}
		return found, err
	}
	source := in.Source
	// The files of an imported turn's time were never here.
	if source.At == 0 || source.Conversation.Imported.Has(source.At) {
		return box.NewestCheckpoint(ctx, source.Record)
	}
	turn, err := box.Turn(ctx, source.Conversation, source.At)
	if err != nil {
		return records.Checkpoint{}, err
	}
	found, err := box.Checkpoint(ctx, turn.Checkpoint)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return records.Checkpoint{}, sandbox.CodeNotFound.Errorf(
			"the files of turn %d are not kept here; fork at another turn, or within sandbox %q",
			source.At, source.Record.Name)
	}
	return found, err
}

// WriteSummary has a fork of the agent write a summary, and returns the upload that holds it. The fork
// is never saved, so the source's conversation stays as it was.
func (a *Activities) WriteSummary(ctx context.Context, in steps.SummaryInput) (string, error) {
	record := in.Source.Record
	parent := in.Source.Conversation
	blank := records.Conversation{ID: in.ID, Agent: parent.Agent, Model: parent.Model}
	fork, err := a.store.Box(record.ID).Branch(ctx, blank, parent, in.Source.At)
	if err != nil {
		return "", err
	}
	agent, err := a.engine.AttachAgent(ctx, record, fork, steps.SessionRestore{})
	if err != nil {
		return "", err
	}
	prompt := engine.Prompt{Text: transcript.SummaryPrompt}
	if _, err := a.engine.SendPrompt(ctx, record, fork, agent.KnownTurns, prompt); err != nil {
		return "", err
	}
	guest, err := a.engine.Guest(ctx, record.Current)
	if err != nil {
		return "", err
	}
	summary, err := readSummary(ctx, guest, fork)
	if err != nil {
		return "", err
	}
	return a.store.Upload(ctx, record.Name, strings.NewReader(summary))
}

// readSummary returns what the agent says in a fork's live turn. That must fit in the prompt that it will become.
func readSummary(ctx context.Context, guest *guestapi.Client, fork records.Conversation) (string, error) {
	var summary strings.Builder
	err := engine.FollowJournal(ctx, guest, fork, func(event sandbox.Event) error {
		if event.Kind == sandbox.EventMessage {
			if summary.Len()+len(event.Text) > sandbox.MaxPromptBytes {
				return sandbox.CodeFailed.Errorf("the summary is over the limit of %s", maxPromptSize)
			}
			summary.WriteString(event.Text)
		}
		if event.Kind == sandbox.EventEnd && (event.StopReason != sandbox.EndTurn || summary.Len() == 0) {
			return sandbox.CodeFailed.Errorf("the agent wrote no summary (%.100s) %.2000s", event.StopReason, event.Text)
		}
		return nil
	})
	return summary.String(), err
}
