package agents_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/sandbox"
)

func TestOnlySessionFilesAndTheFoldersToThemAreAllowed(t *testing.T) {
	for _, c := range []struct {
		agent            sandbox.Agent
		allowed, refused []string // a folder ends in a slash
	}{
		{
			sandbox.Agent{Name: sandbox.Claude},
			[]string{
				"./", "projects/", "projects/-workspace/", "projects/-workspace/id.jsonl",
				"tasks/id/1.json", "plans/plan.md", "agent-memory/reviewer/MEMORY.md",
			},
			[]string{
				".", "settings.json", "project/", "projects-old/", "projects-old/id.jsonl",
				"projects/a/.credentials.json", "projects/../settings.json",
			},
		},
		{
			sandbox.Agent{Name: sandbox.Codex},
			[]string{"sessions/2030/", "sessions/2030/01/rollout-id.jsonl"},
			[]string{"auth.json", "history.jsonl", "config.toml", "log/", "sessions/2030/notes.txt"},
		},
		{
			sandbox.Agent{Name: sandbox.Gemini},
			[]string{
				".gemini/", ".gemini/tmp/", ".gemini/tmp/project/", ".gemini/tmp/project/chats/session.json",
				".gemini/tmp/project/memory/MEMORY.md", ".gemini/tmp/project/id/plans/plan.md",
				".gemini/tmp/project/tool-outputs/id/1.txt",
			},
			[]string{".gemini/oauth_creds.json", ".gemini/tmp/project/logs.json"},
		},
		{
			sandbox.Agent{Command: []string{"mine"}, SessionFiles: []string{"**"}},
			[]string{"any/", "any/file", "author.json"},
			[]string{"auth.json", "deep/AUTH.JSON", ".claude.json.backup", ".env.local", "history.jsonl", "../file", "/file"},
		},
		{sandbox.Agent{Command: []string{"mine"}}, []string{"./"}, []string{"file", "folder/"}},
	} {
		for want, names := range map[bool][]string{true: c.allowed, false: c.refused} {
			for _, name := range names {
				path, isDir := strings.CutSuffix(name, "/")
				assert.Equal(t, want, agents.IsSessionPath(agents.SessionFiles(c.agent), path, isDir), "%s: %s", c.agent, name)
			}
		}
	}
}

func TestACredentialIsASecretAndNeverAPlainVariable(t *testing.T) {
	const value = "made-up-credential"
	for _, name := range []sandbox.AgentName{sandbox.Claude, sandbox.Codex, sandbox.Gemini} {
		agent := sandbox.Agent{Name: name}
		require.NotEmpty(t, agents.Credentials(agent))
		for _, credential := range agents.Credentials(agent) {
			launch := agents.LaunchFor(agent, "model", nil, map[string]string{credential: value})
			variableAndFile := []string{launch.Secrets[credential], launch.SecretFiles["auth.json"]}
			require.ElementsMatch(t, []string{value, ""}, variableAndFile)
			for variable, plain := range launch.Env {
				require.NotContains(t, plain, value, variable)
			}
		}
	}
}

func TestTheSpecMayChooseAProviderOfTheUsers(t *testing.T) {
	codex, key := sandbox.Agent{Name: sandbox.Codex}, map[string]string{"OPENAI_API_KEY": "made-up"}
	require.Contains(t, agents.LaunchFor(codex, "", nil, key).Env["CODEX_CONFIG"], `"model_provider":"respawn"`)
	azure := agents.LaunchFor(codex, "", map[string]string{"MODEL_PROVIDER": "azure"}, key)
	require.Contains(t, azure.Env["CODEX_CONFIG"], `"model_provider":"azure"`)
	require.Equal(t, "azure", azure.Env["MODEL_PROVIDER"])

	gemini := sandbox.Agent{Name: sandbox.Gemini}
	require.Contains(t, string(agents.LaunchFor(gemini, "", nil, nil).Settings["settings.json"]), `"gemini-api-key"`)
	vertex := agents.LaunchFor(gemini, "", map[string]string{"GOOGLE_GENAI_USE_VERTEXAI": "true"}, nil)
	require.Contains(t, string(vertex.Settings["settings.json"]), `"vertex-ai"`)
}
