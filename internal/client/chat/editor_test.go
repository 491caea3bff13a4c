package chat

import (
	"strings"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/require"
)

const (
	esc  = "\x1b"
	up   = "\x1b[A"
	down = "\x1b[B"
	left = "\x1b[D"
)

func pasted(text string) string { return ansi.BracketedPasteStart + text + ansi.BracketedPasteEnd }

// typeInto gives an editor keys that arrive all at once. It returns the messages, with "ESC" for each Esc.
func typeInto(t *testing.T, e *editor, keys string) (entered []string) {
	events := make(chan uv.Event)
	go func() {
		defer close(events)
		_ = uv.NewTerminalReader(keyboard{strings.NewReader(keys)}, "xterm").StreamEvents(t.Context(), events)
	}()
	for event := range events {
		for _, in := range e.handle(event) {
			if in.kind == inputEscape {
				in.text = "ESC"
			}
			entered = append(entered, in.text)
		}
	}
	return entered
}

func TestEscSwallowsNoKey(t *testing.T) {
	for _, text := range []string{"/model", "Please", "Oh no", "X", "_x", "back", "do it", "Stop", " a", "é", "日本", "1"} {
		require.Equal(t, []string{"ESC", text}, typeInto(t, newEditor(nil), esc+text+"\r"))
	}
	require.Equal(t, []string{"ESC", "draft, more"}, typeInto(t, newEditor(nil), "draft"+esc+", more\r"))
	require.Equal(t, []string{"ESC", "earlier"}, typeInto(t, newEditor([]string{"earlier"}), esc+up+"\r"))
}

func TestWhatKeysSend(t *testing.T) {
	long := strings.Repeat("a line\n", 20_000)
	for name, c := range map[string]struct{ keys, sent string }{
		"Alt-B is a word back":       {"one two" + esc + "bX", "one Xtwo"},
		"an arrow of another mode":   {"ac" + esc + "ODb", "abc"},
		"Ctrl-J":                     {"a\nb", "a\nb"},
		"Alt-Enter":                  {"a" + esc + "\rb", "a\nb"},
		"a backslash":                {"日\\b" + left + "\r", "日\nb"},
		"more lines than rows":       {strings.Repeat("a\n", 30), strings.Repeat("a\n", 30)},
		"a paste with CRLF":          {pasted("a\r\nb\rc") + "d", "a\nb\ncd"},
		"a paste with a tab":         {"see " + pasted("all:\r\tmake") + "!", "see all:\n\tmake!"},
		"a long paste":               {pasted(long), long},
		"history":                    {up + up + up + down, "new"},
		"history with a tab":         {up + up, "old\tone"},
		"the draft outlasts history": {"draft" + up + down + down, "draft"},
		"Up within a message":        {"a\nb" + up + "X", "aX\nb"},
		"Tab":                        {"/mo\tlarge", "/model large"},
	} {
		e := newEditor([]string{"old\tone", "new"})
		e.frame(80, 24)
		require.Equal(t, []string{c.sent}, typeInto(t, e, c.keys+"\r"), name)
	}
}

func TestAFrameIsErasedWholeAfterTheTerminalNarrows(t *testing.T) {
	e := newEditor(nil)
	e.prompt = "w/m> "
	typeInto(t, e, "日本語日本語日本語\nabcdefgh")
	drawn := e.frame(40, 24)
	require.Equal(t, frame{
		rows:      []string{"w/m> 日本語日本語日本語", "     abcdefgh"},
		cursorRow: 1, cursorColumn: 13,
	}, drawn)
	require.Equal(t, "\r"+ansi.CursorUp(1)+ansi.EraseScreenBelow, drawn.erase(40))
	require.Equal(t, "\r"+ansi.CursorUp(4)+ansi.EraseScreenBelow, drawn.erase(10))
}

func TestStreamedTextKeepsItsWordsApart(t *testing.T) {
	const text = "aaaa bbbbb cc 日本語 dddddddddd e ffff ggggg h"
	var shown, partial string
	for _, piece := range text + "\n" {
		var rows string
		rows, partial = cutFinishedRows(partial+string(piece), 10)
		shown += rows
	}
	require.Equal(t, "aaaa bbbbb\ncc 日本語\ndddddddddd\ne ffff\nggggg h\n", shown)
}
