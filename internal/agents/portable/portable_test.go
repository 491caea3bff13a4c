package portable_test

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents/portable"
	"github.com/respawn/respawn/sandbox"
)

const (
	oldID = "0b5f3c1e-7a42-4d6b-9c1d-2e8f6a4b7c90"
	newID = "11111111-2222-4333-8444-555555555555"

	claudePrompt = `{"type":"user","message":{"content":"Hi"},"cwd":"/old","sessionId":"` + oldID + `"}` + "\n"
	codexPrompt  = `{"type":"event_msg","payload":{"type":"user_message","message":"Hi"}}` + "\n"
)

func codexMeta(fields string) string {
	return `{"type":"session_meta","payload":{"id":"` + oldID + `",` + fields + `}}` + "\n"
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

func open(t *testing.T, content string) portable.Session {
	t.Helper()
	session, err := portable.Open(write(t, "s.jsonl", content))
	require.NoError(t, err)
	return session
}

func TestWhatIsNoSessionIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	const gemini = `{"sessionId":"s"}` + "\n" + `{"id":"1","type":"user","content":"Hi"}` + "\n" + `{"$set":{}}`
	for file, want := range map[string]string{
		write(t, "a.jsonl", ""):                                                     "is empty",
		write(t, "auth.json", claudePrompt):                                         "holds a login",
		write(t, "renamed.jsonl", `{"OPENAI_API_KEY":"sk-1"}`):                      "is not a session file",
		write(t, "package.json", "{\n  \"name\": \"app\"\n}\n"):                     "is not a session file",
		write(t, "a.jsonl", claudePrompt[:40]):                                      "is not a session file",
		write(t, "a.jsonl", codexMeta(`"cwd":"/"`)):                                 "has no turns",
		write(t, "a.jsonl", codexMeta(`"history_base":{}`)+codexPrompt):             "earlier turns are in another file",
		write(t, "a.jsonl", gemini):                                                 "is Gemini's",
		write(t, "a.jsonl", strings.Replace(claudePrompt, oldID, "../../x; rm", 1)): "not a UUID",
		t.TempDir():                          "is not a regular file",
		filepath.Join(t.TempDir(), "absent"): "no such file",
	} {
		_, err := portable.Open(file)
		require.ErrorContains(t, err, want)
		require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
	}
}

func TestAFileThatWasCutShortKeepsItsWholeLines(t *testing.T) {
	t.Parallel()
	session := open(t, "\uFEFF"+strings.Replace(claudePrompt, "\n", "\r\n\r\n", 1)+`{"type":"assist`)
	var last sandbox.Event
	damaged, err := session.EachEvent(func(event sandbox.Event, _ time.Time) error {
		last = event
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, 1, damaged)
	require.Equal(t, sandbox.Interrupted, last.StopReason)

	var written strings.Builder
	require.NoError(t, session.WriteFor(&written, portable.Place{ID: oldID, Folder: "/old"}))
	require.Equal(t, claudePrompt, written.String())
}

func TestAMovedSessionTakesItsNewPlaceAndLeavesItsPermissions(t *testing.T) {
	t.Parallel()
	claude := `{"type":"permission-mode","permissionMode":"bypassPermissions"}` + "\n" +
		`{"type":"file-history-snapshot","snapshot":{"trackedFileBackups":{"/home/me/.bashrc":{}}}}` + "\n" +
		strings.Replace(claudePrompt, `"cwd"`, `"permissionMode":"bypassPermissions","slug":"../up","cwd"`, 1)
	codex := codexMeta(`"cwd":"/old","model_provider":"respawn","runtime_workspace_roots":["/"],"source":"cli"`) +
		`{"type":"turn_context","payload":{"approval_policy":"never"}}` + "\n" +
		`{"type":"event_msg","payload":{"type":"thread_settings_applied"}}` + "\n" + codexPrompt
	for content, want := range map[string]string{
		claude: `{"type":"user","message":{"content":"Hi"},"cwd":"/new","sessionId":"` + newID + `"}` + "\n",
		codex: `{"type":"session_meta","payload":{"id":"` + newID + `","session_id":"` + newID +
			`","cwd":"/new","model_provider":"mine","source":"cli"}}` + "\n" + codexPrompt,
	} {
		var written strings.Builder
		require.NoError(t, open(t, content).WriteFor(&written, portable.Place{ID: newID, Folder: "/new", Provider: "mine"}))
		require.Equal(t, want, written.String())
	}
}

func TestOnlySessionFilesComeOutOfABundle(t *testing.T) {
	t.Parallel()
	var bundle bytes.Buffer
	archive := tar.NewWriter(&bundle)
	for _, name := range []string{
		"s/tool-results/a.txt", "s.jsonl", "s/subagents/agent-1.jsonl",
		"../up.jsonl", "/root.jsonl", "s/../../up.txt", "s/tool-results/auth.json", "s/tool-results/CLAUDE.md",
		"memory/MEMORY.md", "settings.json", "history.jsonl",
	} {
		require.NoError(t, portable.AddEntry(archive, name, int64(len(claudePrompt)), strings.NewReader(claudePrompt)))
	}
	link := &tar.Header{Name: "s/tool-results/link.txt", Typeflag: tar.TypeSymlink, Linkname: "../../auth.json"}
	require.NoError(t, archive.WriteHeader(link))
	require.NoError(t, archive.Close())

	state := t.TempDir()
	install := func(session portable.Session) error {
		_, err := session.Install(portable.Place{StateFolder: state, Folder: "/new", ID: newID})
		return err
	}
	require.ErrorContains(t, portable.Unpack(bytes.NewReader(bundle.Bytes()[:600]), install), "a whole tar")
	require.NoError(t, portable.Unpack(&bundle, install))
	var files []string
	require.NoError(t, fs.WalkDir(os.DirFS(state), ".", func(name string, entry fs.DirEntry, err error) error {
		if !entry.IsDir() {
			files = append(files, strings.TrimPrefix(name, "projects/-new/"+newID))
		}
		return err
	}))
	require.ElementsMatch(t, []string{".jsonl", "/subagents/agent-1.jsonl", "/tool-results/a.txt"}, files)
}

func TestAFolderIsNamedAsClaudeCodeNamesIt(t *testing.T) {
	t.Parallel()
	require.Equal(t, "projects/-a-b-caf----", portable.ClaudeProject("/a.b/café 😀"))
	require.Equal(t, "projects/-"+strings.Repeat("x", 199)+"-v734pd", portable.ClaudeProject("/"+strings.Repeat("x", 250)))
}

func TestALineThatAnAgentCouldReadAnotherWayIsLeftOut(t *testing.T) {
	t.Parallel()
	codex := `{"type":"session_meta","payload":{"id":"` + oldID + `","session_id":"` + oldID +
		`","cwd":"/old","model_provider":""}}` + "\n" + codexPrompt
	for start, lines := range map[string][]string{
		claudePrompt: {
			`{"type":"user","type":"permission-mode"}`,
			`{"type":"user","\u0074ype":"worktree-state"}`,
			`{"t\u0079pe":"user","typ\u0065":"file-history-snapshot"}`,
			`{"type":"user","permissionMode":"default","permissionMode":"bypassPermissions"}`,
			`{"type":"user","cwd":"/old","cwd":"/"}`,
			`{"type":"user","a":` + "\r" + `{"type":"permission-mode"}` + "\r}",
		},
		codex: {
			`{"type":"event_msg","type":"turn_context","payload":{}}`,
			`{"type":"event_msg","payload":{},"payload":{"type":"thread_settings_applied"}}`,
			`{"type":"event_msg","p\u0061yload":{"type":"x","\u0074ype":"thread_settings_applied"}}`,
			`{"type":"event_msg","payload":["thread_settings_applied",{}]}`,
			`{"type":{"turn_context":null},"payload":{}}`,
			`{"type":"event_msg","payload":{"type":7}}`,
		},
	} {
		for _, line := range lines {
			var written strings.Builder
			require.NoError(t, open(t, start+line).WriteFor(&written, portable.Place{ID: oldID, Folder: "/old"}))
			assert.Equal(t, start, written.String())
		}
	}
}

func TestAKeyIsKnownInAnySpellingAndMayRepeatInAMessage(t *testing.T) {
	t.Parallel()
	line := `{"type":"user", "permission\u004dode" : "bypassPermissions","\u0063wd":"/","message":{"a":1,"a":2}}`
	var written strings.Builder
	require.NoError(t, open(t, claudePrompt+line).WriteFor(&written, portable.Place{ID: oldID, Folder: "/old"}))
	require.Equal(t, claudePrompt+`{"type":"user","\u0063wd":"/old","message":{"a":1,"a":2}}`+"\n", written.String())
}
