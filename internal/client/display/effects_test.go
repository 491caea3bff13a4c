package display_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
)

// effectsOf returns what is shown of a tool call that begins and then ends, on a screen of 30 columns.
func effectsOf(call sandbox.ToolCall, end sandbox.Progress) string {
	var shown strings.Builder
	printer := display.EventPrinter{Activity: display.Screen{Writer: &shown, Width: 30}, ShowEffects: true}
	call.Status = sandbox.InProgress
	printer.Show(sandbox.Event{Kind: sandbox.EventTool, Tool: call})
	printer.Show(sandbox.Event{Kind: sandbox.EventTool, Tool: sandbox.ToolCall{Status: end}})
	return shown.String()
}

func TestAnEditShowsItsDiff(t *testing.T) {
	edit := sandbox.Edit{Path: "f", Old: "a\nb\nc\nd\ne\nf\ng\nh", New: "A\nb\nc\nd\ne\nf\ng\nH"}
	call := sandbox.ToolCall{Title: "Edit f", Kind: "edit", Output: "changed f", Edit: edit}
	require.Equal(t, `● Edit f
  │ -a
  │ +A
  │  b
  │  c
  │ ⋮
  │  f
  │  g
  │ -h
  │ +H
`, effectsOf(call, sandbox.Completed))
	require.NotContains(t, effectsOf(call, sandbox.Failed), "+A", "an edit that failed changed nothing")
}

func TestADiffIsBounded(t *testing.T) {
	edit := sandbox.Edit{Path: "f", New: strings.Repeat(strings.Repeat("語", 100)+"\x1b]0;\n", 500)}
	shown := effectsOf(sandbox.ToolCall{Title: "Write f", Edit: edit}, sandbox.Completed)
	row := "  │ +" + strings.Repeat("語", 12) + "…\n"
	require.Equal(t, "● Write f\n"+strings.Repeat(row, 20)+"  │ … 480 more lines\n", shown)
}

func TestACommandShowsTheStartOfItsOutputAndAReadDoesNot(t *testing.T) {
	call := sandbox.ToolCall{Title: "ls", Kind: "execute", Output: "1\x1b\n2\r\n3\r4\n5\n6\n7\n"}
	require.Equal(t, "● ls\n  │ 1\uFFFD\n  │ 2\n  │ 3\n  │ 4\n  │ 5\n  │ … 2 more lines\n",
		effectsOf(call, sandbox.Completed))
	call.Kind = "read"
	require.Equal(t, "● ls\n", effectsOf(call, sandbox.Completed))
}
