package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/respawn/respawn/internal/server/records"
)

// forkOfAFork has turns 1 and 2 from root, 3 and 4 from parent, and 5 and 6 of its own.
func forkOfAFork() records.Conversation {
	return records.Conversation{
		ID:      "self",
		Turns:   6,
		Lineage: []records.Span{{Owner: "root", Through: 2}, {Owner: "parent", Through: 4}},
	}
}

func TestATurnBelongsToTheConversationThatFirstHadIt(t *testing.T) {
	t.Parallel()
	for turn, want := range map[int]string{1: "root", 2: "root", 3: "parent", 4: "parent", 5: "self", 7: "self"} {
		assert.Equal(t, want, forkOfAFork().OwnerOfTurn(turn), "turn %d", turn)
	}
}

func TestAForksLineageNamesOnlyTheOwnersOfTheTurnsItShares(t *testing.T) {
	t.Parallel()
	for shared, want := range map[int][]records.Span{
		0: nil,
		1: {{Owner: "root", Through: 1}},
		2: {{Owner: "root", Through: 2}},
		3: {{Owner: "root", Through: 2}, {Owner: "parent", Through: 3}},
		5: {{Owner: "root", Through: 2}, {Owner: "parent", Through: 4}, {Owner: "self", Through: 5}},
	} {
		parent := forkOfAFork()
		assert.Equal(t, want, parent.LineageThrough(shared), "sharing %d turns", shared)
		assert.Equal(t, forkOfAFork(), parent)
	}
}
