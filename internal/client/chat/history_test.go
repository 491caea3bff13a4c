package chat

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
)

func loaded(t *testing.T, dir home.Dir) []string {
	messages, err := (&history{home: dir}).load()
	require.NoError(t, err)
	return messages
}

func TestHistoryIsPrivateAndKeepsNoSecret(t *testing.T) {
	h := history{home: home.Dir(t.TempDir())}
	for _, text := range []string{
		"two\nlines", "/model large", "fix the task-list-of-the-release", "two\nlines",
		" hidden", "use sk-made-up-0123456789abcdef", "DB_PASSWORD=made-up-one", "postgres://me:made-up@db/x",
		strings.Repeat("long ", maxHistoryEntryBytes),
	} {
		require.NoError(t, h.typed(text))
		require.NoError(t, h.recorded(strings.TrimSpace(text)))
	}
	require.NoError(t, h.typed("try swordfish"))
	require.NoError(t, h.recorded("try *********"))

	require.Equal(t, []string{"/model large", "fix the task-list-of-the-release", "two\nlines"}, loaded(t, h.home))
	file, err := os.Stat(h.home.Path(historyFile))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), file.Mode())
}

func TestChatsShareAHistoryThatIsBounded(t *testing.T) {
	dir := home.Dir(t.TempDir())
	require.NoError(t, dir.Write(historyFile, strings.Repeat("\"old\"\r\n", maxHistoryEntries)+`"cut sh`))
	var chats sync.WaitGroup
	var typed []string
	for i := range 8 {
		command := fmt.Sprint("/new n", i)
		typed = append(typed, command)
		chats.Go(func() { assert.NoError(t, (&history{home: dir}).typed(command)) })
	}
	chats.Wait()
	messages := loaded(t, dir)
	require.Subset(t, messages, typed)
	require.Len(t, messages, maxHistoryEntries-1, "the damaged line is passed over")
}

func TestMovesLeadToTheLastConversationThatExists(t *testing.T) {
	m := moves{home: home.Dir(t.TempDir()), sandboxID: "1"}
	for from, to := range map[string]string{"main": "removed", "removed": "b", "b": "gone", "gone": "main"} {
		require.NoError(t, m.add(from, to))
	}
	box := sandbox.Sandbox{Conversations: []sandbox.Conversation{{Name: "main"}, {Name: "b"}}}
	latest, err := m.follow(box, sandbox.Ref{Sandbox: "web"})
	require.NoError(t, err)
	require.Equal(t, "b", latest.Name())

	m.sandboxID = "2"
	latest, err = m.follow(box, sandbox.Ref{Sandbox: "web"})
	require.NoError(t, err)
	require.Equal(t, "main", latest.Name(), "a later sandbox of the same name starts afresh")
}
