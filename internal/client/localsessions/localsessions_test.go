package localsessions_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents/portable"
	"github.com/respawn/respawn/internal/client/localsessions"
	"github.com/respawn/respawn/sandbox"
)

const id = "0b5f3c1e-7a42-4d6b-9c1d-2e8f6a4b7c90"

func claudeSession(folder, prompt string) string {
	return fmt.Sprintf(`{"type":"user","sessionId":%q,"cwd":%q,"message":{"content":%q}}`+"\n", id, folder, prompt)
}

func codexSession(folder string) string {
	return fmt.Sprintf(`{"type":"session_meta","payload":{"id":%q,"cwd":%q,"model_provider":"respawn"}}`+"\n"+
		`{"type":"event_msg","payload":{"type":"user_message","message":"Hi"}}`+"\n", id, folder)
}

// machine is a user's, with the agents' state folders moved by their variables.
type machine struct {
	*testing.T
	claude, codex, project string
	// clock makes each file newer than the last.
	clock time.Time
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	project, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	m := &machine{T: t, claude: t.TempDir(), codex: t.TempDir(), project: project, clock: time.Now()}
	t.Setenv("CLAUDE_CONFIG_DIR", m.claude)
	t.Setenv("CODEX_HOME", m.codex)
	return m
}

func (m *machine) write(folder, name, content string) string {
	m.Helper()
	file := filepath.Join(folder, name)
	m.clock = m.clock.Add(time.Second)
	require.NoError(m, os.MkdirAll(filepath.Dir(file), 0o700))
	require.NoError(m, os.WriteFile(file, []byte(content), 0o600))
	require.NoError(m, os.Chtimes(file, m.clock, m.clock))
	return file
}

func (m *machine) read(file string) string {
	m.Helper()
	content, err := os.ReadFile(file)
	require.NoError(m, err)
	return string(content)
}

func (m *machine) add(content, stateFolder string) localsessions.Added {
	m.Helper()
	session, err := portable.Open(m.write(m.TempDir(), "s.jsonl", content))
	require.NoError(m, err)
	added, err := localsessions.Add(session, m.project, stateFolder)
	require.NoError(m, err)
	return added
}

func TestTheNewestSessionIsOfThisFolderAndHasTurns(t *testing.T) {
	m := newMachine(t)
	_, err := localsessions.Newest(m.project, "")
	require.Equal(t, sandbox.CodeNotFound, sandbox.CodeOf(err))

	projects := filepath.Join(m.claude, portable.ClaudeProject(m.project))
	claude := m.write(projects, "a.jsonl", claudeSession(m.project, "Hi"))
	codex := m.write(m.codex, "sessions/2026/01/02/rollout-a.jsonl", codexSession(m.project))
	m.write(m.codex, "sessions/2026/01/03/rollout-b.jsonl", codexSession("/another"))
	m.write(projects, "b.jsonl", claudeSession(m.project, "<command-name>/clear</command-name>"))
	m.write(projects, "c.jsonl", "")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(m.project, link))
	for only, want := range map[sandbox.AgentName]string{"": codex, sandbox.Claude: claude} {
		got, err := localsessions.Newest(link, only)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestAnExportChangesNoFileAndRepeatsNone(t *testing.T) {
	m := newMachine(t)
	oneTurn := claudeSession("/workspace/project", "One")
	first := m.add(oneTurn, "")
	require.Equal(t, "claude --resume "+id, first.Command)
	require.True(t, m.add(oneTurn, "").Existed)

	twoTurns := oneTurn + claudeSession("/workspace/project", "Two")
	second := m.add(twoTurns, "")
	require.NotEqual(t, first.ID, second.ID)
	require.Equal(t, second.File, m.add(twoTurns, "").File)
	require.NotContains(t, m.read(first.File), "Two")

	wentOn := m.read(second.File) + claudeSession(m.project, "At home")
	m.write("", second.File, wentOn)
	third := m.add(twoTurns, "")
	require.NotContains(t, m.read(third.File), "At home")
	require.Equal(t, wentOn, m.read(second.File))
}

func TestAnExportedCodexSessionNamesTheUsersProvider(t *testing.T) {
	m := newMachine(t)
	m.write(m.codex, "config.toml", "\uFEFFmodel_provider = 'azure'\r\n")
	require.Contains(t, m.read(m.add(codexSession("/"), "").File), `"model_provider":"azure"`)

	parent := t.TempDir()
	elsewhere := m.add(codexSession("/"), parent+"/it's new")
	require.Contains(t, m.read(elsewhere.File), `"model_provider":"openai"`)
	require.Equal(t, `CODEX_HOME='`+parent+`/it'\''s new' codex resume `+id, elsewhere.Command)
}
