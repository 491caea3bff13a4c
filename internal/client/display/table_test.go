package display_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/client/display"
)

func TestATableFitsATerminalAndIsWholeElsewhere(t *testing.T) {
	t.Parallel()
	printed := func(width int) string {
		var text strings.Builder
		display.Screen{Writer: &text, Width: width}.PrintTable(display.Table{
			Headings: []string{"NAME", "HOST", "REPLY"},
			Optional: []string{"HOST"},
			Rows:     [][]display.Cell{{{Text: "日本語"}, {Text: "here"}, {Text: "One\nline, \x1b[31mwith no colour at all"}}},
		})
		return text.String()
	}
	require.Equal(t, "NAME    HOST  REPLY\n日本語  here  One line, with no colour at all\n", printed(0))
	require.Equal(t, "NAME    HOST  REPLY\n日本語  here  One line, with no colour …\n", printed(40))
	require.Equal(t, "NAME    REPLY\n日本語  One line, with no col…\n", printed(30))
}
