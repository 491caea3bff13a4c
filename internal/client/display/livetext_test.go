package display_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/client/display"
)

func TestLiveTextShowsAnUnfinishedLineWhereverTheWritesAreCut(t *testing.T) {
	shown := ""
	live := display.LiveText{Each: func(text string) { shown += text }}
	for _, b := range []byte("\x1b[32mready ✓\x1b[0m\r\nwaiting") {
		_, err := live.Write([]byte{b})
		require.NoError(t, err)
	}
	require.Equal(t, "ready ✓\nwaiting", shown)
}
