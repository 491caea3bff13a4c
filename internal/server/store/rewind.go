package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// Rewind is a rewind's plan, and the records that it was made from.
type Rewind struct {
	sandbox.RewindPlan
	Conversation records.Conversation
	// Files is the workspace to go back to, and Newest the one to be left. Neither has an id if the files are kept.
	Files, Newest records.Checkpoint
	// FilesWereThinned says that the bucket has the layers of Files, and no longer its record.
	FilesWereThinned bool
	// Generation is the one in which the last turn that stays ran, or 0 if that is not known.
	Generation int
}

// PlanRewind works out how a conversation goes back to the end of a turn, or for nil by one turn. It writes nothing.
func (b Box) PlanRewind(
	ctx context.Context, record records.Sandbox, name string, to *int, keepFiles bool,
) (Rewind, error) {
	ref := sandbox.Ref{Sandbox: record.Name, Conversation: name}
	conversations, err := b.Conversations(ctx)
	if err != nil {
		return Rewind{}, err
	}
	conversation := records.FindConversation(conversations, ref)
	if conversation == nil {
		return Rewind{}, records.ErrNoConversation(ref)
	}
	dropped, err := turnsToDrop(ref, *conversation, to)
	if err != nil {
		return Rewind{}, err
	}
	rewind := Rewind{Conversation: *conversation}
	rewind.To = dropped.First - 1
	rewind.Dropped = dropped
	rewind.KeptAs = records.FreeName(conversations, conversation.Name, "dropped")
	if rewind.Generation, err = b.generationOfTurn(ctx, *conversation, rewind.To); err != nil {
		return Rewind{}, err
	}
	if keepFiles {
		return rewind, nil
	}

	planner := filesPlanner{Rewind: rewind, box: b, record: record}
	if err := planner.plan(ctx, conversations); err != nil {
		return Rewind{}, err
	}
	return planner.Rewind, nil
}

// turnsToDrop counts a live turn as the last.
func turnsToDrop(ref sandbox.Ref, c records.Conversation, to *int) (sandbox.Range, error) {
	last := c.Turns
	if c.Sent != nil {
		last++
	}
	switch {
	case last == 0:
		return sandbox.Range{}, sandbox.CodeConflict.Errorf("%s has no turn to take back", ref)
	case to == nil:
		return sandbox.Range{First: last, Last: last}, nil
	case *to < 0 || *to > last:
		return sandbox.Range{}, sandbox.CodeNotFound.Errorf("%s has no turn %d; it has %d", ref, *to, last)
	case *to == last:
		return sandbox.Range{}, sandbox.CodeConflict.Errorf(
			"turn %d is the last of %s, so there is none after it to take back", last, ref)
	}
	return sandbox.Range{First: *to + 1, Last: last}, nil
}

// generationOfTurn returns 0 for a turn that ran in another sandbox, or whose checkpoint is not kept.
func (b Box) generationOfTurn(ctx context.Context, c records.Conversation, n int) (int, error) {
	if n == 0 {
		return 0, nil
	}
	turn, err := b.Turn(ctx, c, n)
	if err != nil {
		return 0, err
	}
	end, err := b.Checkpoint(ctx, turn.Checkpoint)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound || errors.Is(err, ErrDamaged) || end.Cause == sandbox.CauseFork {
		return 0, nil
	}
	return end.Generation, err
}

// filesPlanner works out which files a rewind goes back to, and whose changes go with that.
type filesPlanner struct {
	Rewind
	box    Box
	record records.Sandbox
	// checkpoints are the sandbox's, oldest first, and turns the conversation's that are recorded.
	checkpoints []records.Checkpoint
	turns       []records.Turn
}

func (p *filesPlanner) plan(ctx context.Context, conversations []records.Conversation) (err error) {
	if p.checkpoints, err = p.box.Checkpoints(ctx); err != nil {
		return err
	}
	if p.Newest, err = p.box.NewestCheckpoint(ctx, p.record); err != nil {
		return err
	}
	if p.turns, err = p.box.Turns(ctx, p.Conversation, 1, p.Conversation.Turns); err != nil {
		return err
	}
	if err := p.chooseFiles(); err != nil {
		return err
	}
	p.BeforeReset = p.Files.Generation < p.record.WorkspaceSince
	p.findEdits()
	return p.findOthers(ctx, conversations)
}

// chooseFiles takes the workspace as it was when the first dropped turn began, which has what the user changed after
// the turn before. If that is not known, or may lack some of that turn's work, it takes that turn's checkpoint.
func (p *filesPlanner) chooseFiles() error {
	kept := p.endOfTurn(p.To)
	dropped, began := p.firstDroppedTurn()
	p.MayHoldDropped = p.beganBeforeKeptCheckpoint()
	// A turn that was written into a fork has the checkpoint of another.
	sharesCheckpoint := kept.ID != "" && dropped.ID == kept.ID
	if dropped.Before == nil || p.MayHoldDropped || sharesCheckpoint {
		if kept.ID == "" {
			return sandbox.CodeNotFound.Errorf(
				"the files from before turn %d are not kept in sandbox %q; --keep-files rewinds the memory alone",
				p.Dropped.First, p.record.Name)
		}
		p.Files = kept
		return nil
	}

	p.KeepsEdits = kept.ID != "" && !slices.Equal(kept.Layers, dropped.Before)
	for _, c := range slices.Backward(p.checkpoints) {
		if c.ID != dropped.ID && dropped.DescendsFrom(c) && slices.Equal(c.Layers, dropped.Before) {
			p.Files = c
			return nil
		}
	}
	p.Files = checkpointBefore(dropped, began)
	p.FilesWereThinned = true
	return nil
}

// beganBeforeKeptCheckpoint reports whether the first dropped turn began before the one that stays was recorded, which
// follows its checkpoint. A prompt waits for that, but a turn that a job or the agent's terminal begins does not.
func (p *filesPlanner) beganBeforeKeptCheckpoint() bool {
	if p.To == 0 {
		return false
	}
	var origin sandbox.Origin
	if p.To < len(p.turns) {
		origin = p.turns[p.To].Origin
	} else {
		origin = p.Conversation.Sent.Origin
	}
	_, began := p.firstDroppedTurn()
	isOwnTurn := origin == sandbox.OriginAgent || origin == sandbox.OriginAttach
	return isOwnTurn && began.Before(p.turns[p.To-1].EndedAt)
}

// firstDroppedTurn returns that turn's checkpoint and its start. A live turn has none yet, so the newest stands in.
func (p *filesPlanner) firstDroppedTurn() (records.Checkpoint, time.Time) {
	if p.To < len(p.turns) {
		return p.endOfTurn(p.To + 1), p.turns[p.To].StartedAt
	}
	live := p.Newest
	live.ID = ""
	live.Before = p.Conversation.Sent.Before
	return live, p.Conversation.Sent.StartedAt
}

// checkpointBefore makes the record of the workspace at a turn's start from that of the checkpoint at its end.
func checkpointBefore(end records.Checkpoint, began time.Time) records.Checkpoint {
	// It must be the older of the two, whatever the clock that timed the start.
	if latest := end.CreatedAt.Add(-time.Microsecond); began.After(latest) {
		began = latest
	}
	return records.Checkpoint{
		Checkpoint: sandbox.Checkpoint{ID: records.CheckpointID(began), CreatedAt: began, Cause: sandbox.CauseBeforeTurn},
		Generation: end.Generation,
		Layers:     end.Before,
		Lineage:    end.Lineage,
	}
}

// endOfTurn returns the checkpoint of one of the conversation's turns, or one with no id.
func (p *filesPlanner) endOfTurn(n int) records.Checkpoint {
	if n == 0 {
		return records.Checkpoint{}
	}
	return p.checkpointOf(p.turns[n-1])
}

// checkpointOf returns one with no id for a checkpoint that failed, was thinned, is damaged or is another sandbox's.
func (p *filesPlanner) checkpointOf(turn records.Turn) records.Checkpoint {
	for _, c := range p.checkpoints {
		if c.ID == turn.Checkpoint && c.Layers != nil {
			return c
		}
	}
	return records.Checkpoint{}
}

// findEdits looks for a gap between the files that one dropped turn left and those that came next.
func (p *filesPlanner) findEdits() {
	left := p.Files.Layers
	if p.MayHoldDropped && p.To < len(p.turns) {
		left = nil // The two turns overlap, so there is no gap between them.
	}
	for _, turn := range p.turns[p.To:] {
		end := p.checkpointOf(turn)
		if end.Before != nil && left != nil && !slices.Equal(left, end.Before) {
			p.UndoesEdits = true
		}
		left = end.Layers
	}
	if p.Conversation.Sent == nil && left != nil && !slices.Equal(left, p.Newest.Layers) {
		p.UndoesEdits = true
	}
}

func (p *filesPlanner) findOthers(ctx context.Context, conversations []records.Conversation) error {
	for _, other := range conversations {
		if other.ID == p.Conversation.ID {
			continue
		}
		loses, err := p.losesWork(ctx, other)
		if err != nil {
			return err
		}
		if loses {
			p.Others = append(p.Others, sandbox.Ref{Sandbox: p.record.Name, Conversation: other.Name}.String())
		}
	}
	return nil
}

// losesWork reports whether a conversation has a live turn, or one whose changes the rewind undoes.
func (p *filesPlanner) losesWork(ctx context.Context, other records.Conversation) (bool, error) {
	if other.Sent != nil {
		return true, nil
	}
	for n := other.Turns; n > 0; n-- {
		// What an earlier rewind kept shares its first turns with this conversation, and nobody goes on from those.
		if other.FormerName != "" && n <= other.ForkedAt {
			break
		}
		turn, err := p.box.Turn(ctx, other, n)
		if err != nil {
			return false, err
		}
		if turn.EndedAt.Before(p.Files.CreatedAt) {
			break
		}
		end := p.checkpointOf(turn)
		changedFiles := !slices.Equal(end.Before, end.Layers)
		if changedFiles && p.Newest.DescendsFrom(end) && !p.Files.DescendsFrom(end) {
			return true, nil
		}
	}
	return false, nil
}
