package transcript_test

import (
	"bufio"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/respawn/respawn/internal/dev/testenv/property"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

func eventsOf(turn sandbox.Turn) transcript.Events {
	return func(visit func(sandbox.Event, *io.SectionReader) error) error {
		for _, event := range turn.Events {
			text := io.NewSectionReader(strings.NewReader(event.Text), 0, int64(len(event.Text)))
			event.Text = ""
			if err := visit(event, text); err != nil {
				return err
			}
		}
		return nil
	}
}

func format(t require.TestingT, turns []sandbox.Turn) string {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	for _, turn := range turns {
		require.NoError(t, transcript.WriteTurn(out, turn.Turn, eventsOf(turn)))
	}
	require.NoError(t, out.Flush())
	return transcript.Instructions + text.String()
}

func revise(t require.TestingT, text string, original []sandbox.Turn) (revisions []transcript.Revision) {
	drafts, err := transcript.Parse([]byte(text))
	require.NoError(t, err)
	for _, draft := range drafts {
		revision := draft.AsNew()
		if draft.Was > 0 {
			revision, err = draft.Revise(eventsOf(original[draft.Was-1]))
			require.NoError(t, err)
		}
		revisions = append(revisions, revision)
	}
	return revisions
}

func TestABlockHasPlainLineEndsAndNoLineThatReadsAsAHeader(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"@", "@@", `\`, "\n", "\r", " ", "é", "\x00", "\u00a0"})
	header := regexp.MustCompile(`(?m)^\\*@@`)
	property.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "")
		tidy := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ReplaceAll(text, "\x00", ""))
		want := transcript.Instructions + "\n@@ turn 1\n"
		if strings.TrimSpace(tidy) != "" {
			want += "@@ agent\n" + header.ReplaceAllString(strings.Trim(tidy, "\n"), `\$0`) + "\n"
		}
		require.Equal(t, want, format(t, []sandbox.Turn{{Turn: 1, Events: []sandbox.Event{message(text)}}}))
	})
}

func TestAThreadThatIsSavedUntouchedHasNoChangedTurn(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"@@", "@@ user", "@@ turn 1", `\`, "\n", "\r\n", "\r", " ", "\t", "#", "é", "word", "\x00", "\ufeff", "\u00a0",
	})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 8), func(p []string) string { return strings.Join(p, "") })
	kind := rapid.SampledFrom([]sandbox.EventKind{
		sandbox.EventMessage, sandbox.EventThought, sandbox.EventTool, sandbox.EventSteer,
	})
	property.Check(t, func(t *rapid.T) {
		var turns []sandbox.Turn
		var want []transcript.Revision
		for i := range rapid.IntRange(1, 4).Draw(t, "turns") {
			events := []sandbox.Event{prompt(text.Draw(t, "prompt") + "?")}
			for _, kind := range rapid.SliceOfN(kind, 0, 4).Draw(t, "kinds") {
				event := sandbox.Event{Kind: kind, Text: text.Draw(t, "text")}
				event.Tool.Output = text.Draw(t, "output")
				events = append(events, event)
			}
			turns = append(turns, sandbox.Turn{Turn: i + 1, Events: events})
			want = append(want, transcript.Revision{Was: i + 1})
		}
		saved := format(t, turns)
		require.Equal(t, want, revise(t, saved, turns))
		resaved := "\ufeff" + strings.ReplaceAll(saved, "\n", " \r\n")
		require.Equal(t, want, revise(t, resaved, turns), "by an editor with habits of its own")
	})
}

func TestOnlyWhatWasChangedIsMarkedAndNothingDeletedLivesOn(t *testing.T) {
	thought := sandbox.Event{Kind: sandbox.EventThought, Text: "it is blue"}
	turns := []sandbox.Turn{
		{Turn: 1, Events: []sandbox.Event{prompt("one")}},
		{Turn: 2, Events: []sandbox.Event{prompt("two"), thought, message("blue")}},
	}
	edited := strings.Replace(format(t, turns), "blue", "green", 1) + "@@ turn\n@@ user\n\\@@ new\n"
	end := sandbox.Event{Kind: sandbox.EventEnd, StopReason: sandbox.EndTurn}
	green := sandbox.Event{Kind: sandbox.EventMessage, Text: "green", Edited: true}
	require.Equal(t, []transcript.Revision{
		{Was: 1},
		{Was: 2, Events: []sandbox.Event{prompt("two"), green, end}},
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
		err = transcript.CheckNumbers(drafts, 1)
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

func TestAPromptKeepsItsFilesUnlessItIsDeleted(t *testing.T) {
	files := []sandbox.FileInfo{{Name: "shot.png", MediaType: sandbox.MediaPNG, Bytes: 9}}
	const listed = `[Attached: "shot.png" (image/png, 9 bytes)]`
	for name, c := range map[string]struct {
		prompt, old, new string
		// want has the text of each event that has the files.
		want []string
	}{
		"a word changes":          {"look here", "here", "there", []string{"look there"}},
		"a long one is replaced":  {strings.Repeat("x", 2<<20), strings.Repeat("x", 2<<20), "y", []string{"y"}},
		"another is put first":    {"look", "look", "wait\n@@ user\nlook", []string{"look"}},
		"a steer repeats it":      {"hurry", "blue", "green", []string{"hurry"}},
		"it is deleted":           {"look", "@@ user\nlook\n", "", nil},
		"it has only files":       {"", "blue", "green", []string{""}},
		"only files get words":    {" ", listed, "look", []string{"look"}},
		"only files, and deleted": {"", listed, "", nil},
	} {
		t.Run(name, func(t *testing.T) {
			turns := []sandbox.Turn{{Turn: 1, Events: []sandbox.Event{
				{Kind: sandbox.EventPrompt, Text: c.prompt, Files: files},
				{Kind: sandbox.EventSteer, Text: "hurry"},
				message("blue"),
			}}}
			saved := format(t, turns)
			require.Equal(t, []transcript.Revision{{Was: 1}}, revise(t, saved, turns))
			require.Contains(t, saved, c.old)

			var withFiles []string
			for _, event := range revise(t, strings.Replace(saved, c.old, c.new, 1), turns)[0].Events {
				if event.Files != nil {
					require.Equal(t, files, event.Files)
					withFiles = append(withFiles, event.Text)
				}
			}
			require.Equal(t, c.want, withFiles)
		})
	}
}
