package transcript_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

func TestALongMessageIsSplitAndALongToolCallIsCut(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("€", transcript.MaxTextBytes/2)
	pieces := transcript.Bound(sandbox.Event{Kind: sandbox.EventMessage, Text: long})
	require.Len(t, pieces, 2)
	require.True(t, utf8.ValidString(pieces[0].Text))
	require.Equal(t, long, sandbox.Fold(pieces)[0].Text)

	call := sandbox.ToolCall{Output: long, Edit: sandbox.Edit{Path: "f", New: long}}
	bounded := transcript.Bound(sandbox.Event{Kind: sandbox.EventTool, Tool: call})[0].Tool
	require.InDelta(t, transcript.MaxToolFieldBytes, len(bounded.Output), 3)
	require.Zero(t, bounded.Edit)
}
