package display_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/dev/testenv/property"
	"github.com/respawn/respawn/sandbox"
)

var hostile = rapid.Map(rapid.SliceOf(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
	"\x1b", "[", "2J", "\x1b[31m", "\x1b]52;c;aGk=\a", "\x1bP", "\u009b", "\x9b", "\xc2", "\r", "\n", "\b", "\x7f", "\x00",
}))), func(pieces []string) string { return strings.Join(pieces, "") })

func requireInert(t require.TestingT, text string) {
	require.True(t, utf8.ValidString(text), "%q", text)
	require.NotRegexp(t, `[\x00-\x08\x0b-\x1f\x7f-\x9f]`, text)
}

func TestNoControlSequenceGetsThrough(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		text := hostile.Draw(t, "text")
		requireInert(t, display.Safe(text))
		require.NotContains(t, display.SafeLine(text), "\n")

		var shown strings.Builder
		screen := display.Screen{Writer: &shown}
		printer := display.EventPrinter{
			Messages: screen, Activity: screen,
			ShowPrompts: true, ShowThoughts: true, ShowToolOutput: true,
		}
		for _, kind := range []sandbox.EventKind{
			sandbox.EventPrompt, sandbox.EventMessage, sandbox.EventThought,
			sandbox.EventTool, sandbox.EventPlan, sandbox.EventSteer, sandbox.EventEnd,
		} {
			printer.Show(sandbox.Event{
				Kind:       kind,
				Text:       text,
				StopReason: sandbox.StopReason(text),
				Plan:       []sandbox.PlanItem{{Content: text}},
				Tool:       sandbox.ToolCall{Title: text, Output: text, Status: sandbox.Failed},
			})
		}
		requireInert(t, shown.String())
	})
}

func TestJSONEscapesEveryControlCharacterAndLosesNone(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		text := hostile.Draw(t, "text")
		var written strings.Builder
		require.NoError(t, display.JSON(&written, text, ""))
		requireInert(t, written.String())
		var read string
		require.NoError(t, json.Unmarshal([]byte(written.String()), &read))
		require.Equal(t, string([]rune(text)), read)
	})
}

func TestSafeKeepsTheWordsOfColouredText(t *testing.T) {
	require.Equal(t, "ok\tdéjà\n10%\n20%", display.Safe("\x1b[1;32mok\x1b[0m\tdéjà\r\n10%\r20%"))
}

func TestAToolThatFailedShowsWhy(t *testing.T) {
	var shown strings.Builder
	printer := display.EventPrinter{Activity: display.Screen{Writer: &shown}}
	for title, status := range map[string]sandbox.Progress{"ls": sandbox.Completed, "make": sandbox.Failed} {
		call := sandbox.ToolCall{ID: title, Title: title, Status: status, Output: "```console\nsaid " + title + "\n```"}
		printer.Show(sandbox.Event{Kind: sandbox.EventTool, Tool: call})
	}
	require.Contains(t, shown.String(), "● make\n  │ said make\n  failed\n")
	require.NotContains(t, shown.String(), "said ls")
}

func TestLinesJoinsWhatWritesSplit(t *testing.T) {
	var got []string
	lines := display.Lines{Each: func(line string) { got = append(got, line) }}
	for _, b := range []byte("\x1b[31mdéjà\r\nlast") {
		_, _ = lines.Write([]byte{b})
	}
	lines.Flush()
	require.Equal(t, []string{"déjà", "last"}, got)
}
