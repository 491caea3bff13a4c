package sessionlog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents/sessionlog"
	"github.com/respawn/respawn/sandbox"
)

// claudeHome is a state folder of Claude Code's.
type claudeHome struct {
	*testing.T
	dir string
}

func (h claudeHome) append(session, text string) {
	path := filepath.Join(h.dir, "projects", "p", session+".jsonl")
	require.NoError(h, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(h, err)
	defer file.Close()
	_, err = file.WriteString(text)
	require.NoError(h, err)
}

func promptLine(session, entrypoint, text string, at time.Time) string {
	const format = `{"type":"user","sessionId":%q,"entrypoint":%q,"timestamp":%q,"message":{"role":"user","content":%q}}`
	return fmt.Sprintf(format, session, entrypoint, at.Format(time.RFC3339Nano), text) + "\n"
}

func newPrompts(follower *sessionlog.Follower) (prompts []string) {
	follower.Read(func(news sessionlog.News) {
		if news.Kind == sandbox.EventPrompt {
			prompts = append(prompts, fmt.Sprint(news.SessionID, " ", news.Text, " cleared=", news.Cleared))
		}
	})
	return prompts
}

func TestAFollowerReportsEachNewWholeLineOnce(t *testing.T) {
	t.Parallel()
	h := claudeHome{t, t.TempDir()}
	h.append("s", promptLine("s", "cli", "old", time.Now()))
	follower := sessionlog.Follow(sandbox.Claude, h.dir)
	require.Empty(t, newPrompts(follower))

	line := promptLine("s", "cli", "new", time.Now())
	h.append("s", line[:30])
	require.Empty(t, newPrompts(follower))
	h.append("s", line[30:])
	require.Equal(t, []string{"s new cleared=false"}, newPrompts(follower))
	require.Empty(t, newPrompts(follower))
}

func TestAFollowerTellsAClearedSessionFromABranchAndFromAProgramsOwn(t *testing.T) {
	t.Parallel()
	h := claudeHome{t, t.TempDir()}
	earlier, later := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	h.append("s", promptLine("s", "cli", "old", earlier))
	follower := sessionlog.Follow(sandbox.Claude, h.dir)

	h.append("branch", promptLine("branch", "cli", "old", earlier)+promptLine("branch", "cli", "on", later))
	h.append("cleared", promptLine("cleared", "cli", "afresh", later))
	h.append("nested", promptLine("nested", "sdk-cli", "run by a tool", later))
	h.append("s", promptLine("s", "cli", "last", later))
	require.Equal(t,
		[]string{"s last cleared=false", "branch on cleared=false", "cleared afresh cleared=true"}, newPrompts(follower))
}

func TestAFollowerReadsNothingThroughALink(t *testing.T) {
	t.Parallel()
	h, outside := claudeHome{t, t.TempDir()}, claudeHome{t, t.TempDir()}
	h.append("s", "")
	follower := sessionlog.Follow(sandbox.Claude, h.dir)
	outside.append("other", promptLine("other", "cli", "private", time.Now().Add(time.Hour)))
	folder := filepath.Join(outside.dir, "projects", "p")
	require.NoError(t, os.Symlink(folder, filepath.Join(h.dir, "projects", "folder")))
	require.NoError(t, os.Symlink(filepath.Join(folder, "other.jsonl"), filepath.Join(h.dir, "projects", "p", "f.jsonl")))
	require.Empty(t, newPrompts(follower))
}
