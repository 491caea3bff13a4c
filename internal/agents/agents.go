// Package agents is the table of what differs between ACP agents.
package agents

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/respawn/respawn/sandbox"
)

// Guest stands for the guest's own binary, as the first word of a command.
const Guest = "respawn-guest"

// Launch is all that a guest needs to know to run an agent.
type Launch struct {
	Name    string   `json:"name"`
	Command []string `json:"command"`
	// Env gives way to the spec's own variables.
	Env map[string]string `json:"env"`
	// StateEnv names the state folder to the agent, and SessionFiles is the allowlist within it.
	StateEnv     string   `json:"state_env"`
	SessionFiles []string `json:"session_files"`
	// ConfigDir is where in the state folder the user's own configuration goes.
	ConfigDir string `json:"config_dir"`
	// Settings is JSON that the file of that name in ConfigDir must hold, beside the user's own.
	Settings map[string]json.RawMessage `json:"settings"`
	// Imports maps a JSON file of the user's configuration to the file that the agent reads it from.
	Imports map[string]string `json:"imports"`
	// Secrets are variables. SecretFiles are files of the state folder.
	Secrets     map[string]string `json:"secrets"`
	SecretFiles map[string]string `json:"secret_files"`
	// Mode and Model, if set, are chosen through ACP in each new or loaded session.
	Mode  string `json:"mode"`
	Model string `json:"model"`
	// Linger is how long after an answer the notifications that belong to it may still come.
	Linger time.Duration `json:"linger"`
	// SessionMeta is the _meta of the request that opens a session.
	SessionMeta json.RawMessage `json:"session_meta,omitempty"`
	// Wakes says that the agent may work between prompts. What any other sends then is dropped.
	Wakes bool `json:"wakes,omitempty"`
	// UnlistedCommands are slash commands that the agent takes and does not offer.
	UnlistedCommands []string `json:"unlisted_commands,omitempty"`
	// HidesFailures says that the agent ends a turn as usual when the model gives it no answer.
	HidesFailures bool `json:"hides_failures,omitempty"`
}

type profile struct {
	Launch
	// credentials are the secrets that the agent logs in with; any one will do.
	credentials []string
	// credentialFiles maps those that are files to their names.
	credentialFiles map[string]string
	// modelEnv is the variable that picks the model. With none, it is picked through ACP.
	modelEnv string
	// configure adds what depends on the model, the spec's variables or the login.
	configure func(l *Launch, env map[string]string)
}

var table = map[sandbox.AgentName]profile{
	sandbox.Claude: {
		Launch: Launch{
			Command:      []string{"claude-agent-acp"},
			StateEnv:     "CLAUDE_CONFIG_DIR",
			SessionFiles: []string{"projects/**", "tasks/**", "plans/**", "agent-memory/**"},
			Mode:         "bypassPermissions",
			Env: map[string]string{
				"IS_SANDBOX": "1", "DISABLE_AUTOUPDATER": "1", "DISABLE_TELEMETRY": "1",
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
				// A suggestion is one more model call after each turn, and nobody would see it.
				"CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
			},
			Settings:         map[string]json.RawMessage{"settings.json": []byte(`{"cleanupPeriodDays": 36500}`)},
			Imports:          map[string]string{".mcp.json": ".claude.json"}, // the user's own .claude.json has their login
			Linger:           20 * time.Millisecond,
			Wakes:            true,
			UnlistedCommands: []string{"clear"},
			SessionMeta: []byte(`{"claudeCode": {"emitRawSDKMessages": [
				{"type": "result"}, {"type": "conversation_reset"}, {"type": "system", "subtype": "session_state_changed"}]}}`),
		},
		credentials: []string{"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"},
		modelEnv:    "ANTHROPIC_MODEL",
	},
	sandbox.Codex: {
		Launch: Launch{
			Command:      []string{"codex-acp"},
			StateEnv:     "CODEX_HOME",
			SessionFiles: []string{"sessions/**/rollout-*.jsonl"},
			Env:          map[string]string{"INITIAL_AGENT_MODE": "agent-full-access", "NO_BROWSER": "1"},
			Linger:       20 * time.Millisecond,
			Wakes:        true,
		},
		credentials:     []string{"OPENAI_API_KEY", "CODEX_AUTH_JSON"},
		credentialFiles: map[string]string{"CODEX_AUTH_JSON": "auth.json"},
		configure:       configureCodex,
	},
	sandbox.Gemini: {
		Launch: Launch{
			Command:  []string{"gemini", "--acp"},
			StateEnv: "GEMINI_CLI_HOME",
			SessionFiles: []string{
				".gemini/tmp/*/{chats,memory,plans,tasks,tracker,tool-outputs}/**", ".gemini/tmp/*/*/{plans,tasks,tracker}/**",
			},
			ConfigDir:     ".gemini",
			Mode:          "yolo",
			Env:           map[string]string{"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"},
			Linger:        200 * time.Millisecond,
			HidesFailures: true,
		},
		credentials: []string{"GEMINI_API_KEY"},
		modelEnv:    "GEMINI_MODEL",
		configure:   configureGemini,
	},
	sandbox.Scripted: {
		Launch: Launch{
			Command:      []string{Guest, "scripted-agent"},
			StateEnv:     "SCRIPTED_HOME",
			SessionFiles: []string{"sessions/*.jsonl"},
			Wakes:        true,
		},
		modelEnv: "SCRIPTED_MODEL",
	},
}

func profileOf(agent sandbox.Agent) profile {
	if agent.Name != "" {
		return table[agent.Name]
	}
	return profile{Launch: Launch{
		Command: agent.Command, StateEnv: agent.StateEnv, SessionFiles: agent.SessionFiles,
		Linger: 100 * time.Millisecond, Wakes: true,
	}}
}

// Credentials returns the secrets that an agent logs in with. Any one of them will do.
func Credentials(agent sandbox.Agent) []string { return profileOf(agent).credentials }

// SessionFiles returns the allowlist of an agent's session files.
func SessionFiles(agent sandbox.Agent) []string { return profileOf(agent).SessionFiles }

// For says how to run an agent on a model, given the spec's variables and the values of its [Credentials].
func For(agent sandbox.Agent, model string, env, credentials map[string]string) Launch {
	p := profileOf(agent)
	l := p.Launch
	l.Name, l.Model = agent.String(), model
	l.Env, l.Secrets, l.SecretFiles = map[string]string{}, map[string]string{}, map[string]string{}
	maps.Copy(l.Env, p.Env)
	for name, value := range credentials {
		if file, isFile := p.credentialFiles[name]; isFile {
			l.SecretFiles[file] = value
		} else {
			l.Secrets[name] = value
		}
	}
	if p.modelEnv != "" && model != "" {
		l.Env[p.modelEnv], l.Model = model, ""
	}
	if p.configure != nil {
		p.configure(&l, env)
	}
	return l
}

// configureCodex goes through variables, which leaves config.toml to the user. With a key it uses
// a provider of its own, since the built-in one would write the key to auth.json.
func configureCodex(l *Launch, env map[string]string) {
	type provider struct {
		Name      string `json:"name"`
		BaseURL   string `json:"base_url"`
		WireAPI   string `json:"wire_api"`
		EnvKey    string `json:"env_key,omitempty"`
		UsesLogin bool   `json:"requires_openai_auth"`
	}
	config := struct {
		Model     string              `json:"model,omitempty"`
		Provider  string              `json:"model_provider,omitempty"`
		Providers map[string]provider `json:"model_providers,omitempty"`
		Updates   bool                `json:"check_for_update_on_startup"`
		// A login shell would read /etc/profile, which resets the PATH that setup exported.
		LoginShell bool            `json:"allow_login_shell"`
		Analytics  map[string]bool `json:"analytics"`
		Feedback   map[string]bool `json:"feedback"`
		Features   map[string]bool `json:"features"`
	}{
		Model: l.Model, Analytics: map[string]bool{"enabled": false}, Feedback: map[string]bool{"enabled": false},
		Features: map[string]bool{"plugins": false, "shell_snapshot": false},
	}
	loggedIn, proxy := len(l.SecretFiles) > 0, env["OPENAI_BASE_URL"]
	if !loggedIn || proxy != "" {
		own := provider{Name: "OpenAI API", BaseURL: cmp.Or(proxy, "https://api.openai.com/v1"), WireAPI: "responses", UsesLogin: loggedIn}
		if !loggedIn && cmp.Or(l.Secrets["OPENAI_API_KEY"], env["OPENAI_API_KEY"]) != "" {
			own.EnvKey = "OPENAI_API_KEY"
		}
		config.Provider, config.Providers = "respawn", map[string]provider{"respawn": own}
	}
	// The spec may choose one of the user's providers, such as Azure or Ollama.
	config.Provider = cmp.Or(env["MODEL_PROVIDER"], config.Provider)
	if config.Provider != "" {
		l.Env["MODEL_PROVIDER"] = config.Provider
	}
	encoded, _ := json.Marshal(config) // strings and booleans always encode
	l.Env["CODEX_CONFIG"], l.Model = string(encoded), ""
}

// configureGemini logs in with the key, unless the spec's variables ask for Vertex AI.
func configureGemini(l *Launch, env map[string]string) {
	login := "gemini-api-key"
	if env["GOOGLE_GENAI_USE_VERTEXAI"] == "true" {
		login = "vertex-ai"
	}
	l.Settings = map[string]json.RawMessage{"settings.json": fmt.Appendf(nil, `{
		"security": {"auth": {"selectedType": %q}},
		"privacy": {"usageStatisticsEnabled": false},
		"general": {"enableAutoUpdate": false, "sessionRetention": {"enabled": false}}}`, login)}
}

// private has the names of files that never leave a machine, whatever an allowlist says.
var private = []string{
	"auth.json", ".credentials.json", "history.jsonl", ".claude.json", "oauth_creds.json",
	"google_accounts.json", "mcp-oauth-tokens.json", ".env",
}

// IsPrivate reports whether a path names a file of credentials or typed history, or a backup of one.
func IsPrivate(name string) bool {
	base := strings.ToLower(path.Base(name))
	return slices.ContainsFunc(private, func(p string) bool { return base == p || strings.HasPrefix(base, p+".") })
}

// Allows reports whether a path in a state folder is a session file, or a folder that may hold one.
func Allows(sessionFiles []string, name string, isDir bool) bool {
	if name == "." || IsPrivate(name) || path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return name == "." && isDir
	}
	return slices.ContainsFunc(sessionFiles, func(pattern string) bool {
		if !isDir {
			return doublestar.MatchUnvalidated(pattern, name)
		}
		fixed, _ := doublestar.SplitPattern(pattern)
		return fixed == "." || strings.HasPrefix(fixed+"/", name+"/") || strings.HasPrefix(name, fixed+"/")
	})
}
