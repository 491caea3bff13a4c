package activities

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// LoadSource reads the thread that a conversation is made from. With none named, that is the main
// one or, if that has been removed, the one used last.
func (a *Activities) LoadSource(ctx context.Context, origin wire.Origin) (steps.ForkSource, error) {
	record, err := a.store.Find(ctx, origin.From.Sandbox)
	if err != nil {
		return steps.ForkSource{}, err
	}
	c, err := a.store.Box(record.ID).Conversation(ctx, origin.From)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound && origin.From.Conversation == "" {
		c, err = a.lastUsed(ctx, record)
	}
	source := steps.ForkSource{Thread: steps.Thread{Record: record, Conversation: c}, At: *cmp.Or(origin.At, &c.Turns)}
	switch {
	case err != nil:
		return source, err
	case source.At < 0 || source.At > c.Turns:
		return source, sandbox.CodeNotFound.Errorf("%s has no turn %d; it has %d", origin.From, source.At, c.Turns)
	}
	for _, dropped := range origin.Drop {
		if dropped.First < 1 || dropped.Last > source.At {
			return source, sandbox.CodeInvalid.Errorf("turns %d-%d cannot be dropped: the fork has turns 1-%d", dropped.First, dropped.Last, source.At)
		}
	}
	return source, nil
}

// WriteFork stores a fork's turns and returns its record, which it leaves to be saved. The turns
// before the first that was changed keep their session blobs, and are shared if the sandbox is.
func (a *Activities) WriteFork(ctx context.Context, in steps.ForkInput) (records.Conversation, error) {
	from, to, parent := a.store.Box(in.Source.Record.ID), a.store.Box(in.Target.Record.ID), in.Source.Conversation
	kept, rest, err := a.revisions(ctx, in)
	if err != nil {
		return records.Conversation{}, err
	}
	fork, err := from.Branch(ctx, in.Target.Conversation, parent, kept)
	if err == nil && from != to {
		fork, err = copyBranch(ctx, to, from, fork)
	}
	if kept > 0 {
		fork.Title = cmp.Or(fork.Title, parent.Title)
	}
	for _, revision := range rest {
		if err != nil {
			break
		}
		fork, err = appendRevision(ctx, to, from, fork, in.Source, revision)
	}
	return fork, err
}

// revisions returns how many of the source's first turns the fork has unchanged, and its turns after those.
func (a *Activities) revisions(ctx context.Context, in steps.ForkInput) (kept int, rest []transcript.Revision, err error) {
	switch origin := in.Origin; {
	case origin.Summary != "":
		summary, err := a.text(ctx, in.Target.Record, origin.Summary)
		if err != nil {
			return 0, nil, err
		}
		summary, err = a.maskUpload(ctx, in, origin.Summary, summary)
		return 0, []transcript.Revision{transcript.FromSummary(summary)}, err
	case origin.Thread != "":
		rest, err = a.edited(ctx, in)
	case len(origin.Drop) == 0:
		return in.Source.At, nil, nil
	default:
		for n := range in.Source.At {
			rest = append(rest, transcript.Revision{Was: n + 1})
		}
	}
	rest = slices.DeleteFunc(rest, func(r transcript.Revision) bool {
		return slices.ContainsFunc(in.Origin.Drop, func(dropped sandbox.Range) bool { return dropped.Has(r.Was) })
	})
	for kept < len(rest) && rest[kept].Was == kept+1 && rest[kept].Events == nil {
		kept++
	}
	return kept, rest[kept:], err
}

// maskUpload returns the text of a fork's upload without the secrets of the sandbox that gets it, and
// leaves none in the bucket. A client that names no source uploads before a new sandbox's secrets are known.
func (a *Activities) maskUpload(ctx context.Context, in steps.ForkInput, upload, text string) (string, error) {
	target := in.Target.Record
	if target.ID == in.Source.Record.ID {
		return text, nil
	}
	subject := secrets.Subject{Sandbox: target.Name, Spec: target.Settings.Spec.WithDefaults()}
	masks, err := a.secrets.Masks(ctx, subject, in.Target.Conversation.Agent)
	if err != nil {
		return "", err
	}
	masked := masks.String(text)
	if masked == text {
		return text, nil
	}
	return masked, a.store.ReplaceUpload(ctx, target.Name, upload, strings.NewReader(masked))
}

func (a *Activities) edited(ctx context.Context, in steps.ForkInput) ([]transcript.Revision, error) {
	uploaded, err := store.ReadAll(a.store.OpenUpload(ctx, in.Target.Record.Name, in.Origin.Thread))
	if err != nil {
		return nil, err
	}
	text, err := a.maskUpload(ctx, in, in.Origin.Thread, string(uploaded))
	if err != nil {
		return nil, err
	}
	drafts, err := transcript.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	revisions, err := a.revise(ctx, in.Source, drafts)
	if err != nil {
		return nil, err
	}
	written := 0
	for _, revision := range revisions {
		written += transcript.EditedSize(revision.Events)
	}
	if written > sandbox.MaxPromptBytes {
		limit := sandbox.Size(sandbox.MaxPromptBytes)
		return nil, sandbox.CodeInvalid.Errorf("the edited text goes into one prompt, and is over that limit of %s", limit)
	}
	return revisions, nil
}

// revise compares drafts with the turns that they were made from, one turn at a time.
func (a *Activities) revise(
	ctx context.Context, source steps.ForkSource, drafts []transcript.Draft,
) ([]transcript.Revision, error) {
	if err := transcript.CheckNumbers(drafts, source.At); err != nil {
		return nil, err
	}
	revisions := make([]transcript.Revision, len(drafts))
	draftOf := map[int]int{}
	first, last := source.At+1, 0
	for i, draft := range drafts {
		if draft.Was == 0 {
			revisions[i] = draft.AsNew()
			continue
		}
		draftOf[draft.Was] = i
		first, last = min(first, draft.Was), draft.Was
	}
	compare := func(turn records.Turn, events *store.Transcript) (err error) {
		if i, drafted := draftOf[turn.Turn.Turn]; drafted {
			revisions[i], err = drafts[i].Revise(events.Each)
		}
		return err
	}
	err := a.store.Box(source.Record.ID).EachTurn(ctx, source.Conversation, first, last, compare)
	return revisions, err
}

// copyBranch gives a fork its own copy of the turns that it shares with a thread in another sandbox.
func copyBranch(ctx context.Context, to, from store.Box, fork records.Conversation) (records.Conversation, error) {
	history, err := from.Turns(ctx, fork, 1, fork.Turns)
	if err != nil || len(history) == 0 {
		return fork, err
	}
	fork.Lineage, history[len(history)-1].Session = nil, fork.Session
	return fork, to.CopyTurns(ctx, from, fork, history)
}

// appendRevision adds a turn that the agent will know from the transcript alone.
func appendRevision(ctx context.Context, to, from store.Box, fork records.Conversation, source steps.ForkSource, revision transcript.Revision) (records.Conversation, error) {
	// A turn that is new stands for the workspace as of the fork.
	turn := records.Turn{}
	if was := cmp.Or(revision.Was, source.At); was > 0 {
		var err error
		if turn, err = from.Turn(ctx, source.Conversation, was); err != nil {
			return fork, err
		}
	}
	var added addedTranscript
	var err error
	if revision.Events == nil {
		added, err = copyTranscript(ctx, to, from, turn)
	} else {
		turn.Turn = sandbox.Turn{
			StopReason: sandbox.EndTurn, Checkpoint: turn.Checkpoint, StartedAt: fork.CreatedAt, EndedAt: fork.CreatedAt,
		}
		added, err = saveTranscript(ctx, to, revision.Events)
	}
	if err != nil {
		return fork, err
	}
	fork.Turns++
	if added.edited {
		fork.Edited = append(fork.Edited, fork.Turns)
	}
	fork.Title = cmp.Or(fork.Title, transcript.Title(added.prompt))
	turn.Turn.Turn, turn.Transcript, turn.Session = fork.Turns, added.id, fork.Session
	turn.Memory = cmp.Or(turn.Memory, sandbox.Bootstrap)
	return fork, to.SaveTurn(ctx, fork, turn)
}

// addedTranscript is a transcript in a fork's sandbox, and what the fork's record needs to know of it.
type addedTranscript struct {
	id     string
	prompt string
	// edited says that it has text that a user wrote into a fork.
	edited bool
}

func saveTranscript(ctx context.Context, to store.Box, events []sandbox.Event) (addedTranscript, error) {
	id, err := to.SaveEvents(ctx, events)
	prompt := sandbox.Turn{}.WithEvents(events).Prompt
	return addedTranscript{id: id, prompt: prompt, edited: transcript.EditedSize(events) > 0}, err
}

// copyTranscript takes a turn's transcript as it is stored, so that it is never whole in memory.
func copyTranscript(ctx context.Context, to, from store.Box, turn records.Turn) (addedTranscript, error) {
	added := addedTranscript{id: turn.Transcript}
	events, err := from.ReadTranscript(ctx, turn)
	if err != nil {
		return added, err
	}
	defer events.Close()
	if added.prompt, err = events.Prompt(); err != nil {
		return added, err
	}
	err = events.Each(func(event sandbox.Event, _ *io.SectionReader) error {
		added.edited = added.edited || event.Edited
		return nil
	})
	if err != nil {
		return added, err
	}
	return added, to.CopyTranscript(ctx, from, turn)
}

// CopyWorkspace gives a new sandbox its source's uploaded files, and the checkpoint of the turn
// that it is forked at. At turn 0 that is the newest.
func (a *Activities) CopyWorkspace(ctx context.Context, in steps.ForkInput) error {
	from, to := a.store.Box(in.Source.Record.ID), a.store.Box(in.Target.Record.ID)
	for _, id := range in.Target.Record.Settings.Files() {
		if err := to.Copy(ctx, from, store.Files, id); err != nil {
			return err
		}
	}
	c, err := checkpointAt(ctx, from, in.Source)
	if err != nil || c.ID == "" {
		return err
	}
	c.Generation, c.Cause, c.Conversation, c.Turn = 1, sandbox.CauseFork, "", 0
	return to.CopyCheckpoint(ctx, from, c)
}

func checkpointAt(ctx context.Context, box store.Box, source steps.ForkSource) (records.Checkpoint, error) {
	if source.At == 0 {
		return box.Newest(ctx, source.Record)
	}
	turn, err := box.Turn(ctx, source.Conversation, source.At)
	if err != nil {
		return records.Checkpoint{}, err
	}
	c, err := box.Checkpoint(ctx, turn.Checkpoint)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		err = sandbox.CodeNotFound.Errorf("the files of turn %d are not kept here; fork at another turn, or within sandbox %q", source.At, source.Record.Name)
	}
	return c, err
}
