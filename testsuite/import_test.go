package testsuite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

const importedID = "0b5f3c1e-7a42-4d6b-9c1d-2e8f6a4b7c90"

// claudeTurns returns the lines of a session of Claude Code in which each prompt is answered with "Noted."
func claudeTurns(prompts ...string) string {
	const turn = `{"type":"user","sessionId":%[1]q,"cwd":"/home/me/app","timestamp":"2026-03-01T10:00:00Z",` +
		`"message":{"content":%[2]q}}` + "\n" +
		`{"type":"assistant","sessionId":%[1]q,"timestamp":"2026-03-01T10:00:05Z","message":{"id":"m%[3]d",` +
		`"stop_reason":"end_turn","content":[{"type":"text","text":"Noted."}],"usage":{"output_tokens":7}}}` + "\n"
	var lines strings.Builder
	for i, prompt := range prompts {
		fmt.Fprintf(&lines, turn, importedID, prompt, i)
	}
	return lines.String()
}

// sessionFile writes a session of one turn, and returns its path.
func (w *world) sessionFile() string {
	return w.write("session.jsonl", claudeTurns("The codeword is HERON."))
}

// okIn runs a command in a folder, and returns what it prints with --json.
func okIn[T any](w *world, folder string, args ...string) T {
	w.Helper()
	require.NoError(w, os.MkdirAll(folder, 0o755))
	command := w.command(append(args, "--json")...)
	command.Dir = folder
	r := w.begin(command)()
	require.Zero(w, r.code, r.stderr)
	return parse[T](w, r)
}

func TestASessionIsImportedAndExportedWithNoSandboxRunning(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	const workersKey, usersLogin = "sk-the-workers-0123456789", "sk-ant-oat01-the-users-0123456789"
	w.write("secrets.env", "ANTHROPIC_API_KEY="+workersKey)
	w.write(".claude/.credentials.json", `{"claudeAiOauth": {"accessToken": "`+usersLogin+`"}}`)
	w.start().create("web")
	w.ok("recycle", "web")
	original := claudeTurns("The codeword is HERON.", "Keys: "+workersKey+" "+usersLogin) + `{"type":"user","mess`
	const project = ".claude/projects/-home-me-app/"
	file := w.write(project+importedID+".jsonl", original)
	w.write(project+importedID+"/tool-results/long.txt", "a long result with "+workersKey)
	w.write(project+"memory/MEMORY.md", "a-private-memory")

	imported := w.operate("import", "web", file, "--request-id", "once")
	require.Equal(t, sandbox.Recycled, imported.State)
	require.Len(t, imported.Conversations, 1, "it fills the conversation that had no turns")
	require.Equal(t, "claude", imported.Made.Agent)
	require.Equal(t, "The codeword is HERON.", imported.Made.Title)
	require.Equal(t, sandbox.Unloaded, imported.Made.Memory, imported.Made.MemoryReason)
	require.Contains(t, imported.Notices[0], "cut short")
	turns := w.turns("web")
	require.Len(t, turns, 2)
	require.Equal(t, sandbox.OriginImport, turns[1].Origin)
	require.Equal(t, "Noted.", turns[1].Reply)
	require.EqualValues(t, 7, turns[1].Usage.OutputTokens)
	require.Equal(t, "5s", turns[1].EndedAt.Sub(turns[1].StartedAt).String())
	w.requireNoSecret(workersKey, usersLogin, "a-private-memory")

	require.Equal(t, imported.Made.ID, w.operate("import", "web", file, "--request-id", "once").Made.ID)
	require.Contains(t, w.exits(4, "import", "web", file).stderr, "exists")
	require.Contains(t, w.exits(3, "import", "absent", file).stderr, "no sandbox")
	w.ok("fork", "web", "copy", "--agent", "scripted")
	w.requireRecall("copy", sandbox.Bootstrap, "HERON")
	require.Contains(t, w.exits(2, "export", "copy", "--to", "out.jsonl").stderr, "--to is the folder")
	require.Contains(t, w.exits(2, "export", "copy").stderr, "only sessions of claude and codex")

	w.ok("archive", "web", "--yes")
	folder := filepath.Join(w.home, "elsewhere")
	exported := okIn[starter.Exported](w, folder, "export", "web")
	require.NotEqual(t, importedID, exported.SessionID, "the original has that id")
	require.Equal(t, "claude --resume "+exported.SessionID, exported.Command)
	require.FileExists(t, strings.TrimSuffix(exported.File, ".jsonl")+"/tool-results/long.txt")
	require.Equal(t, original, w.file(project, importedID+".jsonl"))
	again := okIn[starter.Exported](w, folder, "export", "web")
	require.True(t, again.Existed)
	require.Equal(t, exported.File, again.File)

	for _, layer := range w.objects("web", "sessions/*") {
		require.NoError(t, os.Truncate(layer, 20))
	}
	require.Contains(t, w.exits(1, "export", "web").stderr, "damaged")
}

func TestAnImportLeavesAConversationWhoseFirstTurnIsLive(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	turn := w.liveTurn("web", "a")
	w.exits(4, "import", "web", w.sessionFile())
	w.ok("import", "web/other", w.sessionFile())
	w.sh("web", "touch a.go")
	require.Zero(t, turn().code)
	require.Equal(t, sandbox.OriginPrompt, w.turns("web")[0].Origin)
}

// ownCLIs starts a script with the programs that the adapters' packages hold.
const ownCLIs = `for program in $(find /usr/local/lib/node_modules/@agentclientprotocol -type f -size +100M); do
	PATH=$(dirname "$program"):$PATH
done
`

// atHome runs a script as the user would on their own machine, which here is a container that has the home.
func (l *lab) atHome(image, folder, script string) string {
	l.Helper()
	require.NoError(l, os.MkdirAll(folder, 0o755))
	return l.engine.Run(l, "run", "--rm", "--network", l.network, "--user", fmt.Sprint(os.Getuid(), ":", os.Getgid()),
		"--volume", l.home+":"+l.home, "--workdir", folder, "--env", "HOME="+l.home,
		"--env", "ANTHROPIC_API_KEY="+madeUpKey, "--env", "OPENAI_API_KEY="+madeUpKey,
		"--env", "ANTHROPIC_BASE_URL=http://model:8080", "--env", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"--entrypoint", "bash", image, "-c", ownCLIs+script)
}

// homeCodexConfig names another provider than a sandbox's.
const homeCodexConfig = `model = "gpt-5.1"
model_provider = "mine"
features.plugins = false
[model_providers.mine]
name = "Mine"
base_url = "http://model:8080/v1"
env_key = "OPENAI_API_KEY"
`

func TestRealAgentsSessionsAreImportedAndGoHomeAgain(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	container := l.createAgent("web", sandbox.Claude).ContainerID
	image := l.engine.Run(t, "inspect", "--format", "{{.Image}}", container)
	l.write(".codex/config.toml", homeCodexConfig)
	for _, cli := range []struct {
		agent                       sandbox.AgentName
		conversation, start, resume string
	}{
		{sandbox.Claude, "web", "claude -p", "claude -p --resume"},
		{sandbox.Codex, "web/codex", "codex exec --skip-git-repo-check", "codex exec --skip-git-repo-check resume"},
	} {
		first := filepath.Join(l.home, "first.app")
		l.atHome(image, first, cli.start+" 'The codeword is PELICAN.'")
		model := models[cli.agent][0]
		imported := okIn[starter.Outcome](l.world, first, "import", cli.conversation, "--last", "--model", model)
		require.Equal(t, string(cli.agent), imported.Made.Agent)
		require.Equal(t, "I see: pelican.", l.turns(cli.conversation)[0].Reply)

		reply, request := l.requireKnows(cli.conversation, sandbox.Native, "PELICAN")
		require.Equal(t, imported.Made.ACPSessionID, reply.ACPSessionID)
		require.NotContains(t, request.Body, marker)
		require.Contains(t, request.Body, "moved here from "+first)
		l.prompt(cli.conversation, "The codeword is HERON.")
		l.ok("recycle", "web")

		second := filepath.Join(l.home, "second.app")
		exported := okIn[starter.Exported](l.world, second, "export", cli.conversation)
		recalled := l.atHome(image, second, cli.resume+" "+exported.SessionID+" 'Which do you know?'")
		require.Contains(t, recalled, "I see: heron pelican.")
		untouched := l.atHome(image, first, cli.resume+" "+reply.ACPSessionID+" 'Which do you know?'")
		require.Contains(t, untouched, "I see: pelican.")
	}
}
