package activities

import (
	"context"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// forkPlan says which turns a fork has.
type forkPlan struct {
	// unchanged is how many of the source's first turns it has as they are.
	unchanged int
	// revisions are its turns after those.
	revisions []transcript.Revision
}

// planFork works out a fork's turns from a summary, an edited thread, or the turns to drop.
func (a *Activities) planFork(ctx context.Context, in steps.ForkInput) (forkPlan, error) {
	origin := in.Origin
	switch {
	case origin.Summary != "":
		return a.planSummary(ctx, in)
	case origin.Thread != "":
		revisions, err := a.readEditedThread(ctx, in)
		if err != nil {
			return forkPlan{}, err
		}
		return planWithout(revisions, origin.Drop), nil
	case len(origin.Drop) > 0:
		var revisions []transcript.Revision
		for turn := 1; turn <= in.Source.At; turn++ {
			revisions = append(revisions, transcript.Revision{Was: turn})
		}
		return planWithout(revisions, origin.Drop), nil
	}
	return forkPlan{unchanged: in.Source.At}, nil
}

func (a *Activities) planSummary(ctx context.Context, in steps.ForkInput) (forkPlan, error) {
	uploaded, err := a.readPrompt(ctx, in.Target.Record, in.Origin.Summary)
	if err != nil {
		return forkPlan{}, err
	}
	summary, err := a.maskUpload(ctx, in, in.Origin.Summary, uploaded)
	if err != nil {
		return forkPlan{}, err
	}
	return forkPlan{revisions: []transcript.Revision{transcript.FromSummary(summary)}}, nil
}

// planWithout returns the plan for a fork that has all of revisions but the dropped turns.
func planWithout(revisions []transcript.Revision, drop []sandbox.Range) forkPlan {
	revisions = slices.DeleteFunc(revisions, func(revision transcript.Revision) bool {
		return slices.ContainsFunc(drop, func(dropped sandbox.Range) bool { return dropped.Has(revision.Was) })
	})
	unchanged := 0
	for i, revision := range revisions {
		hasMoved := revision.Was != i+1
		if hasMoved || revision.Events != nil {
			break
		}
		unchanged++
	}
	return forkPlan{unchanged: unchanged, revisions: revisions[unchanged:]}
}

// readEditedThread returns the turns of the thread that the user has edited and uploaded.
func (a *Activities) readEditedThread(ctx context.Context, in steps.ForkInput) ([]transcript.Revision, error) {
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
	revisions, err := a.compareWithSource(ctx, in.Source, drafts)
	if err != nil {
		return nil, err
	}
	editedBytes := 0
	for _, revision := range revisions {
		editedBytes += transcript.EditedSize(revision.Events)
	}
	if editedBytes > sandbox.MaxPromptBytes {
		return nil, sandbox.CodeInvalid.Errorf(
			"the edited text goes into one prompt, and is over that limit of %s", maxPromptSize)
	}
	return revisions, nil
}

// compareWithSource compares drafts with the turns that they were made from, and holds one turn at a time.
func (a *Activities) compareWithSource(
	ctx context.Context, source steps.ForkSource, drafts []transcript.Draft,
) ([]transcript.Revision, error) {
	if err := transcript.CheckNumbers(drafts, source.At); err != nil {
		return nil, err
	}
	revisions := make([]transcript.Revision, len(drafts))
	draftIndexByTurn := map[int]int{}
	// The range of turns to read is empty until a draft names one. Drafts name turns in rising order.
	firstTurn := source.At + 1
	lastTurn := 0
	for i, draft := range drafts {
		if draft.Was == 0 {
			revisions[i] = draft.AsNew()
			continue
		}
		draftIndexByTurn[draft.Was] = i
		firstTurn = min(firstTurn, draft.Was)
		lastTurn = draft.Was
	}
	compare := func(turn records.Turn, events *store.Transcript) (err error) {
		if i, hasDraft := draftIndexByTurn[turn.Turn.Turn]; hasDraft {
			revisions[i], err = drafts[i].Revise(events.Each)
		}
		return err
	}
	err := a.store.Box(source.Record.ID).EachTurn(ctx, source.Conversation, firstTurn, lastTurn, compare)
	return revisions, err
}

// maskUpload returns the text of a fork's upload without the secrets of the sandbox that gets it, and
// leaves none in the bucket. An upload is masked as it arrives, but a new sandbox's secrets may not be
// known by then.
func (a *Activities) maskUpload(ctx context.Context, in steps.ForkInput, upload, text string) (string, error) {
	target := in.Target.Record
	if target.ID == in.Source.Record.ID {
		return text, nil
	}
	masks, err := a.masksFor(ctx, target, in.Target.Conversation.Agent)
	if err != nil {
		return "", err
	}
	masked := masks.String(text)
	if masked == text {
		return text, nil
	}
	return masked, a.store.ReplaceUpload(ctx, target.Name, upload, strings.NewReader(masked))
}
