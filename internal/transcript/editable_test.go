package transcript_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/respawn/respawn/internal/testenv/property"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

func revise(t require.TestingT, text string, original []sandbox.Turn) []transcript.Revision {
	drafts, err := transcript.Parse([]byte(text))
	require.NoError(t, err)
	revisions, err := transcript.Revise(drafts, original)
	require.NoError(t, err)
	return revisions
}

func TestAThreadThatIsSavedUntouchedHasNoChangedTurn(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"@@", "@@ user", "@@ turn 1", `\`, "\n", "\r\n", "\r", " ", "\t", "#", "é", "word", "\x00", "\ufeff", "\u00a0"})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 8), func(p []string) string { return strings.Join(p, "") })
	kind := rapid.SampledFrom([]sandbox.EventKind{sandbox.EventMessage, sandbox.EventThought, sandbox.EventTool, sandbox.EventSteer})
	property.Check(t, func(t *rapid.T) {
		var turns []sandbox.Turn
		var want []transcript.Revision
		for i := range rapid.IntRange(1, 4).Draw(t, "turns") {
			events := []sandbox.Event{prompt(text.Draw(t, "prompt") + "?")}
			for _, kind := range rapid.SliceOfN(kind, 0, 4).Draw(t, "kinds") {
				events = append(events, sandbox.Event{Kind: kind, Text: text.Draw(t, "text"), Tool: sandbox.ToolCall{Output: text.Draw(t, "output")}})
			}
			turns, want = append(turns, sandbox.Turn{Turn: i + 1, Events: events}), append(want, transcript.Revision{Was: i + 1})
		}
		saved := transcript.Format(turns)
		require.Equal(t, want, revise(t, saved, turns))
		require.Equal(t, want, revise(t, "\ufeff"+strings.ReplaceAll(saved, "\n", " \r\n"), turns), "by an editor with habits of its own")
	})
}

func TestOnlyWhatWasChangedIsMarkedAndNothingDeletedLivesOn(t *testing.T) {
	turns := []sandbox.Turn{
		{Turn: 1, Events: []sandbox.Event{prompt("one")}},
		{Turn: 2, Events: []sandbox.Event{prompt("two"), {Kind: sandbox.EventThought, Text: "it is blue"}, message("blue")}},
	}
	edited := strings.Replace(transcript.Format(turns), "blue", "green", 1) + "@@ turn\n@@ user\n\\@@ new\n"
	end := sandbox.Event{Kind: sandbox.EventEnd, StopReason: sandbox.EndTurn}
	require.Equal(t, []transcript.Revision{
		{Was: 1},
		{Was: 2, Events: []sandbox.Event{prompt("two"), {Kind: sandbox.EventMessage, Text: "green", Edited: true}, end}},
		{Events: []sandbox.Event{{Kind: sandbox.EventPrompt, Text: "@@ new", Edited: true}, end}},
	}, revise(t, edited, turns))
}

var mistakes = map[string]string{
	"# note\nstray":                     "line 2: this text is in no block",
	"\n@@ user\nhello":                  "line 2: this block is in no turn",
	"@@ turn\n@@ user\nhi\n@@ usr":      `line 4: "@@ usr" is not`,
	"@@ turn 2\n@@ turn 1":              `line 2: turn "1" must be a number above 2`,
	"@@ turn one":                       `line 1: turn "one" must be a number`,
	"\r\n\r\n@@ turn 9\r\n@@ user\r\nx": "line 3: there is no turn 9",
	"\xff\xfe@\x00@\x00":                "line 1: the thread is saved as UTF-16",
}

func mistakeIn(text []byte) error {
	drafts, err := transcript.Parse(text)
	if err == nil {
		_, err = transcript.Revise(drafts, []sandbox.Turn{{Turn: 1, Events: []sandbox.Event{prompt("one")}}})
	}
	return err
}

func TestAMistakeIsNamedByItsLine(t *testing.T) {
	for text, want := range mistakes {
		require.ErrorContains(t, mistakeIn([]byte(text)), want)
	}
}

func FuzzParse(f *testing.F) {
	for text := range mistakes {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := mistakeIn(text); err != nil {
			require.Regexp(t, `^line \d+: `, err.Error())
			require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
		}
	})
}
