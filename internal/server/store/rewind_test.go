package store_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func TestRewindNeverGoesBackPastTheCheckpointOfTheTurnThatStays(t *testing.T) {
	t.Parallel()
	second := func(n int) time.Time { return time.Date(2020, time.January, 1, 0, 0, n, 0, time.UTC) }
	files := func(id string) checkpoint.Snapshot { return checkpoint.Snapshot{{ID: id}} }
	// Turn 1's checkpoint is asked for at second 10, and the turn is recorded at second 12.
	for name, c := range map[string]struct {
		began   int
		before  string
		isLive  bool
		want    string
		mayHold bool
	}{
		"before that checkpoint":          {began: 9, before: "one", want: "one", mayHold: true},
		"counted from an older one":       {began: 9, before: "start", want: "one", mayHold: true},
		"still live":                      {began: 9, before: "start", isLive: true, want: "one", mayHold: true},
		"while that checkpoint was taken": {began: 11, before: "one", want: "one", mayHold: true},
		"later":                           {began: 15, before: "one", want: "one"},
		"later, after a restore":          {began: 15, before: "start", want: "start"},
	} {
		t.Run(name, func(t *testing.T) {
			record, box := open(t, "file://"+t.TempDir()).create("web")
			main := records.Conversation{ID: "id", Name: sandbox.MainConversation, Stamp: records.Stamp{Epoch: 1}}
			addTurn := func(turn sandbox.Turn, at time.Time, before, after string) {
				end := records.Checkpoint{Before: files(before), Layers: files(after)}
				end.ID, end.CreatedAt = records.CheckpointID(at), at
				require.NoError(t, box.SaveCheckpoint(t.Context(), end))
				main.Turns++
				turn.Turn, turn.Checkpoint, turn.EndedAt = main.Turns, end.ID, at.Add(2*time.Second)
				require.NoError(t, box.SaveTurn(t.Context(), main, records.Turn{Turn: turn}))
			}
			addTurn(sandbox.Turn{StartedAt: second(1)}, second(10), "start", "one")
			if c.isLive {
				main.Sent = &records.SentTurn{Origin: sandbox.OriginAgent, StartedAt: second(c.began), Before: files(c.before)}
			} else {
				addTurn(sandbox.Turn{Origin: sandbox.OriginAttach, StartedAt: second(c.began)}, second(20), c.before, "two")
			}
			require.NoError(t, box.SaveConversation(t.Context(), main))

			plan, err := box.PlanRewind(t.Context(), record, main.Name, nil, false)
			require.NoError(t, err)
			require.Equal(t, files(c.want), plan.Files.Layers)
			require.Equal(t, c.mayHold, plan.MayHoldDropped)
			require.Equal(t, c.want != "one", plan.KeepsEdits)
			require.False(t, plan.UndoesEdits)
		})
	}
}
