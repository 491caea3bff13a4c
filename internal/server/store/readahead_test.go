package store_test

import (
	"crypto/rand"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// conversationOf stores a turn for each prompt, in a bucket of its own.
func conversationOf(t *testing.T, prompts ...string) (store.Box, records.Conversation) {
	bucket, err := store.Open(t.Context(), "file://"+t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, bucket.Close()) })
	box, c := bucket.Box("box"), records.Conversation{ID: "conversation", Turns: len(prompts)}
	for i, prompt := range prompts {
		id, err := box.SaveEvents(t.Context(), []sandbox.Event{{Kind: sandbox.EventPrompt, Text: prompt}})
		require.NoError(t, err)
		require.NoError(t, box.SaveTurn(t.Context(), c, records.Turn{Turn: sandbox.Turn{Turn: i + 1}, Transcript: id}))
	}
	return box, c
}

func TestTurnsComeInOrderWhetherOrNotTheyWereReadAhead(t *testing.T) {
	prompts := make([]string, 80)
	for i := range prompts {
		prompts[i] = rand.Text()
	}
	var incompressible strings.Builder
	for incompressible.Len() < 2<<20 {
		incompressible.WriteString(rand.Text())
	}
	prompts[40] = incompressible.String()
	box, c := conversationOf(t, prompts...)

	var got []string
	err := box.EachTurn(t.Context(), c, 2, c.Turns, func(_ records.Turn, events *store.Transcript) error {
		prompt, err := events.Prompt()
		got = append(got, prompt)
		return err
	})
	require.NoError(t, err)
	require.Equal(t, prompts[1:], got)
}

func TestATextThatIsStoredAsOneLineIsNotHeldInMemory(t *testing.T) {
	const size = 40 << 20
	box, c := conversationOf(t, strings.Repeat("x", size))
	heapInUse := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapInUse()
	err := box.EachTurn(t.Context(), c, 1, 1, func(_ records.Turn, events *store.Transcript) error {
		return events.Each(func(_ sandbox.Event, text *io.SectionReader) error {
			require.EqualValues(t, size, text.Size())
			require.Less(t, heapInUse()-before, int64(size/4))
			return nil
		})
	})
	require.NoError(t, err)
}
