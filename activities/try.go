package activities

import (
	"context"
	"fmt"
	"strings"

	"github.com/respawn/respawn/internal/server/compare"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// PlanTry reads what a try's attempts start from. It refuses a conversation with a turn under way.
func (a *Activities) PlanTry(ctx context.Context, request wire.Request) (steps.TryPlan, error) {
	source, err := a.LoadSource(ctx, steps.SourceInput{Origin: wire.Origin{From: request.Ref()}, By: request.By})
	if err != nil {
		return steps.TryPlan{}, err
	}
	original := source.Conversation
	if original.Sent != nil || source.Record.IsSwapping() {
		return steps.TryPlan{}, sandbox.CodeConflict.Errorf(
			"%s is at work, so its files are not those of its memory; first: respawn wait %[1]s", request.Ref())
	}
	newest, err := a.store.Box(source.Record.ID).NewestCheckpoint(ctx, source.Record)
	if err != nil {
		return steps.TryPlan{}, err
	}
	if newest.ID == "" {
		return steps.TryPlan{}, records.ErrNoFiles(request.Sandbox)
	}
	taken, err := a.sandboxNames(ctx, func(record records.Sandbox) bool {
		return strings.HasPrefix(record.Name, records.TrialNamePrefix(sandbox.TrialTry, request.Sandbox))
	})
	agent, _ := original.AgentAndModel(source.Record.Settings.Spec)
	base := records.TryBase{
		SandboxID:      source.Record.ID,
		Conversation:   original.Name,
		ConversationID: original.ID,
		Turns:          original.Turns,
		Checkpoint:     newest.ID,
	}
	return steps.TryPlan{Base: base, Agent: agent.String(), Taken: taken}, err
}

func (a *Activities) sandboxNames(ctx context.Context, wanted func(records.Sandbox) bool) ([]string, error) {
	sandboxes, err := a.store.Sandboxes(ctx)
	var names []string
	for _, record := range sandboxes {
		if wanted(record) {
			names = append(names, record.Name)
		}
	}
	return names, err
}

// readAttempt finds an attempt by its conversation's id, since its name may have passed to another sandbox.
func (a *Activities) readAttempt(ctx context.Context, in steps.AttemptInput) (steps.Thread, store.Box, error) {
	box := a.store.Box(records.SandboxOfID(in.ConversationID))
	record, err := box.Record(ctx)
	if err != nil {
		return steps.Thread{}, box, err
	}
	if record == nil {
		return steps.Thread{}, box, steps.ErrRemovedMeanwhile
	}
	conversation, err := box.ConversationByID(ctx, in.ConversationID)
	return steps.Thread{Record: *record, Conversation: conversation}, box, err
}

// WritePrompt stores an attempt's next prompt as an upload of its own sandbox, masked for that.
func (a *Activities) WritePrompt(ctx context.Context, in steps.PromptInput) (wire.Prompt, error) {
	attempt, _, err := a.readAttempt(ctx, in.AttemptInput)
	if err != nil {
		return wire.Prompt{}, err
	}
	text, err := a.nextPrompt(ctx, in)
	if err != nil {
		return wire.Prompt{}, err
	}
	masks, err := a.masksFor(ctx, attempt.Record, attempt.Conversation.Agent)
	if err != nil {
		return wire.Prompt{}, err
	}
	text = masks.String(text)
	upload, err := a.store.UploadAs(ctx, attempt.Record.Owner, attempt.Record.Name, strings.NewReader(text))
	return wire.Prompt{Upload: upload, Preview: transcript.Title(text)}, err
}

// retryPrompt takes how a check failed, its command, and its output.
const retryPrompt = `The check of your work %s. Fix what makes it fail, without weakening the check.

<check-command>
%s
</check-command>

<check-output>
%s
</check-output>`

func (a *Activities) nextPrompt(ctx context.Context, in steps.PromptInput) (string, error) {
	request := in.Request
	if in.Failed == nil {
		text, err := store.ReadAll(a.store.OpenUpload(ctx, request.Sandbox, request.Prompt.Upload))
		return string(text), err
	}
	output := strings.TrimRight(in.Failed.Output, "\n")
	return fmt.Sprintf(retryPrompt, request.Check.DescribeEnd(*in.Failed), request.Check.Script(), output), nil
}

// RunCheck runs a check, or attaches to the run with an id.
func (a *Activities) RunCheck(ctx context.Context, in steps.CheckInput) (sandbox.CheckResult, error) {
	return a.engine.RunCheck(ctx, in)
}

// MeasureWork sums up an attempt's turns, of which it must have one.
func (a *Activities) MeasureWork(ctx context.Context, in steps.AttemptInput) (sandbox.Work, error) {
	attempt, box, err := a.readAttempt(ctx, in)
	if err != nil {
		return sandbox.Work{}, err
	}
	conversation := attempt.Conversation
	turns, err := box.Turns(ctx, conversation, in.Inherited+1, conversation.Turns)
	if err != nil {
		return sandbox.Work{}, err
	}
	work := sandbox.Work{Turns: len(turns), Preview: conversation.Summary.Last.Preview}
	for _, turn := range turns {
		work.Usage = work.Usage.Plus(turn.Usage)
	}

	files, err := filesChangedBy(ctx, box, conversation, in.Inherited+1)
	if sandbox.CodeOf(err) != "" {
		// A checkpoint has failed, which its turn reports, or the project is past the limits of a diff.
		return work, nil
	}
	work.FilesChanged = new(len(files))
	for _, file := range files {
		work.Insertions += file.Insertions
		work.Deletions += file.Deletions
	}
	return work, err
}

func filesChangedBy(ctx context.Context, box store.Box, c records.Conversation, first int) ([]sandbox.FileStat, error) {
	turns, err := compare.ReadTurns(ctx, box, c, first)
	if err != nil {
		return nil, err
	}
	diff, err := turns.DiffFrom(turns.Before)
	if err != nil {
		return nil, err
	}
	defer diff.Close()
	stat, err := diff.Stat()
	return stat.Files, err
}
