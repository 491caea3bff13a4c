package transcript_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/respawn/respawn/internal/dev/testenv/property"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

func prompt(text string) sandbox.Event  { return sandbox.Event{Kind: sandbox.EventPrompt, Text: text} }
func message(text string) sandbox.Event { return sandbox.Event{Kind: sandbox.EventMessage, Text: text} }

func tool(title, output string) sandbox.Event {
	return sandbox.Event{Kind: sandbox.EventTool, Tool: sandbox.ToolCall{Title: title, Output: output}}
}

// bootstrap also returns how many turns were read.
func bootstrap(t require.TestingT, turns [][]sandbox.Event, edited ...int) (text string, reads int) {
	text, err := transcript.Bootstrap(1, len(turns), edited, func(n int) (sandbox.Turn, error) {
		reads++
		return sandbox.Turn{Turn: n, Events: turns[n-1]}, nil
	})
	require.NoError(t, err)
	return text, reads
}

func longThread() (turns [][]sandbox.Event) {
	for n := 1; n <= 500; n++ {
		question := fmt.Sprintf("question %d.", n)
		turns = append(turns, []sandbox.Event{prompt(question), message(strings.Repeat("ü", 3000))})
	}
	return turns
}

func TestABootstrapStaysInItsCapWithTheFirstPromptAndTheLastMessage(t *testing.T) {
	size := rapid.SampledFrom([]int{0, 30, 2000, 7990, 8000, 20_000})
	property.Check(t, func(t *rapid.T) {
		turns := make([][]sandbox.Event, rapid.IntRange(1, 20).Draw(t, "turns"))
		for i := range turns {
			text := func(what string) string {
				return fmt.Sprintf("%s %d.", what, i+1) + strings.Repeat("é", size.Draw(t, what))
			}
			turns[i] = []sandbox.Event{prompt(text("prompt")), tool("run", text("output")), message(text("reply"))}
		}
		text, _ := bootstrap(t, turns)
		require.LessOrEqual(t, utf8.RuneCountInString(text), transcript.MaxTotal)
		require.True(t, utf8.ValidString(text))
		require.Contains(t, text, "[User]\nprompt 1.")
		require.Contains(t, text, fmt.Sprintf("[Agent]\nreply %d.", len(turns)))
	})
}

func TestMessagesAndToolCallsAreCutJustPastTheirCaps(t *testing.T) {
	for over, cuts := range []int{0, 2} {
		text, _ := bootstrap(t, [][]sandbox.Event{{
			message(strings.Repeat("é", transcript.MaxMessage+over)),
			tool("", strings.Repeat("ü", transcript.MaxTool+over)),
		}})
		require.Equal(t, transcript.MaxMessage, strings.Count(text, "é"))
		require.Equal(t, transcript.MaxTool, strings.Count(text, "ü"))
		require.Equal(t, cuts, strings.Count(text, "[cut]"))
	}
}

func TestALongThreadLosesItsMiddleWhichIsNotRead(t *testing.T) {
	text, reads := bootstrap(t, longThread())
	const want = `(?s)question 1\.\n\n\[Some of the conversation is left out here.*question 499\..*question 500\.`
	require.Regexp(t, want, text)
	require.Equal(t, 1, strings.Count(text, "left out here"))
	require.Less(t, reads, 25)
}

func TestEditedTextIsNeverCut(t *testing.T) {
	turns, written := longThread(), strings.Repeat("mine ", transcript.MaxTotal)
	turns[6][1] = sandbox.Event{Kind: sandbox.EventMessage, Text: written, Edited: true}
	text, _ := bootstrap(t, turns, 7)
	require.True(t, strings.Contains(text, written))
	require.True(t, strings.Contains(text, "question 500."))
}

func TestABootstrapHasOneMarkerNoThoughtsAndSaysWhenATurnEndedEarly(t *testing.T) {
	text, _ := bootstrap(t, [][]sandbox.Event{{
		prompt(transcript.Marker + " go on"),
		{Kind: sandbox.EventThought, Text: "private"},
		{Kind: sandbox.EventEnd, StopReason: sandbox.Interrupted},
	}})
	require.True(t, strings.HasPrefix(text, transcript.Marker))
	require.Equal(t, 1, strings.Count(text, transcript.Marker))
	require.NotContains(t, text, "private")
	require.Contains(t, text, "ended early: interrupted")
}

func TestATurnThatCannotBeReadFailsTheBootstrap(t *testing.T) {
	unreadable := func(int) (sandbox.Turn, error) { return sandbox.Turn{}, os.ErrClosed }
	_, err := transcript.Bootstrap(1, 1, nil, unreadable)
	require.ErrorIs(t, err, os.ErrClosed)
}

func TestATitleIsOneShortLine(t *testing.T) {
	for text, want := range map[string]string{
		"fix\n\tthe  tests":      "fix the tests",
		strings.Repeat("é", 60):  strings.Repeat("é", 60),
		strings.Repeat("é", 999): strings.Repeat("é", 60) + "…",
	} {
		require.Equal(t, want, transcript.Title(text))
	}
}

func TestATitleShowsNoPartOfTheNoteOnACutText(t *testing.T) {
	t.Parallel()
	padding := strings.Repeat(" ", 300) + "more"
	require.Equal(t, strings.Repeat("a", 57), transcript.Title(strings.Repeat("a", 57)+padding))
	require.Empty(t, transcript.Title(padding))
}

func TestABootstrapNamesAPromptsFilesEvenIfThePromptIsCut(t *testing.T) {
	withFiles := prompt(strings.Repeat("long ", transcript.MaxMessage))
	withFiles.Files = []sandbox.FileInfo{
		{Name: "shot.png", MediaType: sandbox.MediaPNG, Bytes: 90, Path: "/workspace/prompt-files/1/shot.png"},
		{Name: "app.log", MediaType: sandbox.MediaText, Bytes: 9000, Excerpt: "It began"},
	}
	text, _ := bootstrap(t, [][]sandbox.Event{{withFiles}})
	require.Contains(t, text, `"shot.png" (image/png, 90 bytes). It was saved as "/workspace/prompt-files/1/shot.png"`)
	require.Contains(t, text, "[The attached file \"app.log\"]\nIt began [cut]\n")
}
