package detachkeys_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/client/detachkeys"
	"github.com/respawn/respawn/sandbox"
)

func TestTheKeysAreFoundHoweverTheTerminalReportsThem(t *testing.T) {
	const others = "é\xff\x1b\x1b[A\x1b[200~]\x1b[201~\x1b[93u\x1b[93;7u\x1b[93;5:3u\x1b[27;2;13~"
	for name, c := range map[string]struct{ keys, typed, passed string }{
		"plain":                {"ctrl-]", "ab\x1dcd", "ab"},
		"kitty":                {"ctrl-]", "ab\x1b[93;5ucd", "ab"},
		"kitty with Caps Lock": {"ctrl-]", "ab\x1b[93:125;69:1ucd", "ab"},
		"xterm":                {"ctrl-]", "ab\x1b[27;5;93~cd", "ab"},
		"other keys":           {"ctrl-]", others, others},
		"two, with a release":  {"ctrl-p,ctrl-q", "a\x1b[112;5u\x1b[112;5:3u\x1b[113;5ub", "a"},
		"a false start":        {"ctrl-p,q", "\x10a\x10\x10qb", "\x10a\x10"},
	} {
		sequence, err := detachkeys.Parse(c.keys)
		require.NoError(t, err)
		passed, err := io.ReadAll(sequence.Reader(strings.NewReader(c.typed)))
		require.NoError(t, err)
		require.Equal(t, c.passed, string(passed), name)
	}
}

func TestWhatIsNoListOfKeysIsRefused(t *testing.T) {
	for _, keys := range []string{"", "ctrl+]", "ctrl-p,", "escape"} {
		_, err := detachkeys.Parse(keys)
		require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err), keys)
	}
}
