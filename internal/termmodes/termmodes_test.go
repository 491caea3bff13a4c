package termmodes_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/termmodes"
)

func TestWhatAProgramHasLeftSetIsRedoneAndUndone(t *testing.T) {
	for name, c := range map[string]struct{ output, redo, undo string }{
		"text and questions":    {output: "hello\x1b[6n\x1b[?u\x1b[?2026$p\x1b[1m", undo: "\x1b[m"},
		"set and reset":         {output: "\x1b[?25l\x1b[?1000;1006h\x1b[?1006;1000l\x1b[?25h", undo: "\x1b[m"},
		"more pops than pushes": {output: "\x1b[>1u\x1b[<5u\x1b[>4;2m\x1b[>4m", undo: "\x1b[m"},
		"inline": {
			output: "\x1b[?2004h\x1b[?25l\x1b[>4;2m",
			redo:   "\x1b[?25l\x1b[?2004h\x1b[>4;2m",
			undo:   "\x1b[m\x1b[?25h\x1b[?2004l\x1b[>4m",
		},
		"keyboard flags on both screens": {
			output: "\x1b[>7u\x1b[?1049h\x1b[>7u",
			redo:   "\x1b[?1049h\x1b[>7u\x1b[>7u",
			undo:   "\x1b[m\x1b[<2u\x1b[?1049l\x1b[<2u",
		},
	} {
		tracker := termmodes.NewTracker()
		for _, b := range []byte(c.output) { // a sequence may be split anywhere
			_, err := tracker.Write([]byte{b})
			require.NoError(t, err)
		}
		require.Equal(t, c.redo, tracker.Redo(), name)
		require.Equal(t, c.undo, tracker.Undo(), name)
	}
}
