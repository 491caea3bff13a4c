package store

import (
	"cmp"
	"context"
	"fmt"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// turnKey is under the conversation that first had the turn, since a fork shares turns with its parent.
func (b Box) turnKey(c records.Conversation, n int) string {
	return fmt.Sprintf("%s/%06d.json", b.key(kindTurns, c.OwnerOfTurn(n)), n)
}

// SaveTurn writes the record of one of a conversation's own turns.
func (b Box) SaveTurn(ctx context.Context, c records.Conversation, turn records.Turn) error {
	return writeJSON(ctx, b.store, b.turnKey(c, turn.Turn.Turn), turn)
}

// Turn returns the record of a turn.
func (b Box) Turn(ctx context.Context, c records.Conversation, n int) (records.Turn, error) {
	if c.Turns == 0 {
		return records.Turn{}, sandbox.CodeNotFound.Errorf("conversation %q has no turns yet", c.Name)
	}
	if n < 1 || n > c.Turns {
		err := sandbox.CodeNotFound.Errorf("conversation %q has no turn %d; it has %d", c.Name, n, c.Turns)
		return records.Turn{}, err
	}
	turn, err := readJSON[records.Turn](ctx, b.store, b.turnKey(c, n))
	turn.Origin = cmp.Or(turn.Origin, sandbox.OriginPrompt) // The first release stored no origin.
	if turn.Origin == sandbox.OriginPrompt {
		turn.By = cmp.Or(turn.By, sandbox.AdminName) // It also had only one token.
	}
	return turn, err
}

// Turns returns the records of the turns from first to last.
func (b Box) Turns(ctx context.Context, c records.Conversation, first, last int) ([]records.Turn, error) {
	var numbers []int
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return mapInParallel(numbers, func(n int) (records.Turn, error) { return b.Turn(ctx, c, n) })
}

// CheckpointOfTurn returns the checkpoint at the end of a turn, which also has the workspace at its start.
func (b Box) CheckpointOfTurn(ctx context.Context, c records.Conversation, n int) (records.Checkpoint, error) {
	turn, err := b.Turn(ctx, c, n)
	if err != nil {
		return records.Checkpoint{}, err
	}
	found, err := b.Checkpoint(ctx, turn.Checkpoint)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound || (err == nil && found.Before == nil) {
		return found, sandbox.CodeNotFound.Errorf("the checkpoints around turn %d are not kept", n)
	}
	return found, err
}
