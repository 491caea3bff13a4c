package activities

import (
	"cmp"
	"context"
	"io"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// forkWriter stores the turns of a fork.
type forkWriter struct {
	// from is the source's sandbox and to is the fork's. They may be the same.
	from, to store.Box
	source   steps.ForkSource
	// by is who asks for the fork, and so has written the turns that were edited.
	by records.Owner
	// fork is the fork's record, with the turns that have been stored so far.
	fork records.Conversation
}

// takeFirstTurns gives the fork the source's first turns as they are, with their session blobs.
func (w *forkWriter) takeFirstTurns(ctx context.Context, count int) error {
	parent := w.source.Conversation
	branch, err := w.from.Branch(ctx, w.fork, parent, count)
	if err != nil {
		return err
	}
	w.fork = branch
	if count > 0 {
		w.fork.Title = cmp.Or(w.fork.Title, parent.Title)
	}
	if w.from == w.to {
		return nil
	}
	return w.copySharedTurns(ctx)
}

// copySharedTurns gives a fork in another sandbox its own copy of the turns that it would otherwise share.
func (w *forkWriter) copySharedTurns(ctx context.Context) error {
	turns, err := w.from.Turns(ctx, w.fork, 1, w.fork.Turns)
	if err != nil || len(turns) == 0 {
		return err
	}
	w.fork.Lineage = nil
	// The fork's blob may be newer than its last turn's, and only blobs that a turn names are copied.
	turns[len(turns)-1].Session = w.fork.Session
	return w.to.CopyTurns(ctx, w.from, w.fork, turns)
}

// appendTurn adds a turn that the agent will know from its transcript alone.
func (w *forkWriter) appendTurn(ctx context.Context, revision transcript.Revision) error {
	turn, err := w.originalTurn(ctx, revision)
	if err != nil {
		return err
	}
	var stored storedTranscript
	if revision.Events == nil {
		stored, err = w.copyTranscript(ctx, turn)
	} else {
		// No agent ran this turn as it now reads, so only the original's checkpoint is kept.
		turn.Turn = sandbox.Turn{
			By:         w.by.String(),
			StopReason: sandbox.EndTurn,
			Checkpoint: turn.Checkpoint,
			StartedAt:  w.fork.CreatedAt,
			EndedAt:    w.fork.CreatedAt,
		}
		turn.Preview = transcript.PreviewOf(revision.Events)
		turn.FilesChanged = nil
		stored, err = w.saveTranscript(ctx, revision.Events)
	}
	if err != nil {
		return err
	}

	w.fork, turn = w.fork.WithCopiedTurn(turn)
	if imported := w.source.Conversation.Imported; imported.Has(cmp.Or(revision.Was, w.source.At)) {
		w.fork.Imported = records.Imported{Turns: w.fork.Turns, Folder: imported.Folder}
	}
	if stored.edited {
		w.fork.Edited = append(w.fork.Edited, w.fork.Turns)
	}
	w.fork.Title = cmp.Or(w.fork.Title, transcript.Title(stored.prompt))

	turn.Transcript = stored.id
	turn.Session = w.fork.Session
	turn.Memory = cmp.Or(turn.Memory, sandbox.Bootstrap)
	return w.to.SaveTurn(ctx, w.fork, turn)
}

// originalTurn returns the source's turn that a revision was made from. For a turn that is new, it
// returns the one that the fork was made at, whose checkpoint is the workspace as of the fork.
func (w *forkWriter) originalTurn(ctx context.Context, revision transcript.Revision) (records.Turn, error) {
	number := cmp.Or(revision.Was, w.source.At)
	if number <= 0 {
		return records.Turn{}, nil
	}
	return w.from.Turn(ctx, w.source.Conversation, number)
}

// storedTranscript is a transcript in a fork's sandbox, and what the fork's record needs to know of it.
type storedTranscript struct {
	id     string
	prompt string
	// edited says that it has text that a user wrote into a fork.
	edited bool
}

func (w *forkWriter) saveTranscript(ctx context.Context, events []sandbox.Event) (storedTranscript, error) {
	id, err := w.to.SaveEvents(ctx, events)
	if err != nil {
		return storedTranscript{}, err
	}
	return storedTranscript{
		id:     id,
		prompt: sandbox.Turn{}.WithEvents(events).Prompt,
		edited: transcript.EditedSize(events) > 0,
	}, nil
}

// copyTranscript takes a turn's transcript as it is stored, so that it is never whole in memory.
func (w *forkWriter) copyTranscript(ctx context.Context, turn records.Turn) (storedTranscript, error) {
	events, err := w.from.ReadTranscript(ctx, turn)
	if err != nil {
		return storedTranscript{}, err
	}
	defer events.Close()
	prompt, err := events.Prompt()
	if err != nil {
		return storedTranscript{}, err
	}
	stored := storedTranscript{id: turn.Transcript, prompt: prompt}
	err = events.Each(func(event sandbox.Event, _ *io.SectionReader) error {
		stored.edited = stored.edited || event.Edited
		return nil
	})
	if err != nil {
		return storedTranscript{}, err
	}
	return stored, w.to.CopyTranscript(ctx, w.from, turn)
}
