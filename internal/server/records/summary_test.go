package records_test

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func TestASandboxCountsEachTurnThatRanInItOnce(t *testing.T) {
	t.Parallel()
	here := records.Sandbox{ID: "00000000000000aa"}
	there := records.Sandbox{ID: "00000000000000bb"}
	costing := func(dollars float64) records.Turn {
		return records.Turn{Turn: sandbox.Turn{Usage: sandbox.Usage{CostUSD: dollars}}}
	}
	forkAt := func(turn records.Turn, box records.Sandbox) records.Conversation {
		id := records.ConversationID(box.ID, uuid.New())
		return records.Conversation{ID: id, Turns: turn.Turn.Turn, Summary: turn.Summary()}
	}
	costs := func(box records.Sandbox, conversations ...records.Conversation) []float64 {
		view := box.View(conversations)
		all := []float64{view.Usage.CostUSD}
		for _, c := range view.Conversations {
			all = append(all, c.Usage.CostUSD)
		}
		return all
	}
	parent, first := forkAt(records.Turn{}, here).WithTurn(costing(1))
	parent, _ = parent.WithTurn(costing(2))
	fork, _ := forkAt(first, here).WithTurn(costing(4))
	edited, _ := forkAt(first, here).WithCopiedTurn(costing(2))
	elsewhere, _ := forkAt(first, there).WithTurn(costing(8))

	require.Equal(t, []float64{7, 5, 3, 3}, costs(here, fork, parent, edited))
	require.Equal(t, []float64{5, 5}, costs(here, fork), "the fork still has its parent's first turn")
	require.Equal(t, []float64{8, 9}, costs(there, elsewhere))
}
