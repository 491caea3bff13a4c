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
			[]string{"./", "projects/", "projects/-workspace/", "projects/-workspace/id.jsonl"},
			[]string{".", "settings.json", "project/", "projects-old/", "projects-old/id.jsonl", "projects/a/.credentials.json", "projects/../settings.json"},
		},
		{
			sandbox.Agent{Name: sandbox.Codex},
			[]string{"sessions/2030/", "sessions/2030/01/rollout-id.jsonl"},
			[]string{"auth.json", "history.jsonl", "config.toml", "log/", "sessions/2030/notes.txt"},
		},
		{
			sandbox.Agent{Name: sandbox.Gemini},
			[]string{".gemini/", ".gemini/tmp/", ".gemini/tmp/project/", ".gemini/tmp/project/chats/session.json"},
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
				assert.Equal(t, want, agents.Allows(agents.SessionFiles(c.agent), path, isDir), "%s: %s", c.agent, name)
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
			launch := agents.For(agent, "model", nil, map[string]string{credential: value})
			require.ElementsMatch(t, []string{value, ""}, []string{launch.Secrets[credential], launch.SecretFiles["auth.json"]})
			for variable, plain := range launch.Env {
				require.NotContains(t, plain, value, variable)
			}
		}
	}
}
