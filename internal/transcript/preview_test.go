package transcript_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

func TestAPreviewIsTheStartOfTheLastMessage(t *testing.T) {
	t.Parallel()
	say := func(text string) sandbox.Event { return sandbox.Event{Kind: sandbox.EventMessage, Text: text} }
	call := sandbox.Event{Kind: sandbox.EventTool, Tool: sandbox.ToolCall{ID: "1", Title: "make"}}
	news := sandbox.Event{Kind: sandbox.EventTool, Tool: sandbox.ToolCall{ID: "1", Status: sandbox.Completed}}

	events := []sandbox.Event{say("Let me look."), call, say("Shall I\n\ng"), news, say("o on?"), call, say("\n")}
	require.Equal(t, "Shall I go on?", transcript.PreviewOf(events))
	require.Equal(t, strings.Repeat("é", 160)+"…", transcript.PreviewOf([]sandbox.Event{say(strings.Repeat("é", 9000))}))
}
