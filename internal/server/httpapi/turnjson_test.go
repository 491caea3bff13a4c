package httpapi

import (
	"bufio"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/respawn/respawn/internal/dev/testenv/property"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// anyText is mostly short, and now and then longer than each buffer that it passes through.
var anyText = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.SampledFrom([]string{
		"a", `"`, `\`, `\u`, "\n", "\x01", "<", "é", "€", "🦤", "\u2028", `","text":"`,
	})
	text := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "pieces"), "")
	return strings.Repeat(text, rapid.SampledFrom([]int{1, 1, 1, 1, 1, 1, 1, 1, 9_001, 70_001}).Draw(t, "repeats"))
})

var anyEvent = rapid.Custom(func(t *rapid.T) sandbox.Event {
	kinds := []sandbox.EventKind{
		sandbox.EventMessage, sandbox.EventTool, sandbox.EventThought, sandbox.EventPrompt, sandbox.EventEnd,
	}
	event := sandbox.Event{Kind: rapid.SampledFrom(kinds).Draw(t, "kind"), Edited: rapid.Bool().Draw(t, "edited")}
	if event.Kind != sandbox.EventTool {
		event.Text = anyText.Draw(t, "text")
		return event
	}
	event.Tool.ID = rapid.SampledFrom([]string{"", "1", "2"}).Draw(t, "id")
	event.Tool.Title = rapid.SampledFrom([]string{"", "ls", "cat"}).Draw(t, "title")
	event.Tool.Output = anyText.Draw(t, "output")
	return event
})

func TestAStreamedTurnIsTheSameAsOneThatIsHeldWhole(t *testing.T) {
	ctx := t.Context()
	bucket, err := store.Open(ctx, "file://"+t.TempDir())
	require.NoError(t, err)
	defer bucket.Close()
	box := bucket.Box("box")
	property.Check(t, func(t *rapid.T) {
		id, err := box.SaveEvents(ctx, rapid.SliceOfN(anyEvent, 0, 8).Draw(t, "events"))
		require.NoError(t, err)
		turn := records.Turn{Turn: sandbox.Turn{Turn: 1, StopReason: sandbox.EndTurn}, Transcript: id}
		whole, err := box.TurnWithEvents(ctx, turn)
		require.NoError(t, err)
		want, err := json.Marshal(whole)
		require.NoError(t, err)

		events, err := box.ReadTranscript(ctx, turn)
		require.NoError(t, err)
		defer events.Close()
		var got strings.Builder
		out := bufio.NewWriter(&got)
		require.NoError(t, newTurnWriter(out).writeTurn(turn.Turn, events))
		require.NoError(t, out.Flush())
		require.JSONEq(t, string(want), got.String())
	})
}
