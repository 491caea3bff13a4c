// Package agents is the table of what differs between ACP agents. The server makes a [Launch] from it
// for the guest, and all three programs use it to tell session files from credentials.
package agents

import (
	"encoding/json"
	"maps"
	"time"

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
	// StateEnv is the variable that tells the agent where its state folder is.
	StateEnv string `json:"state_env"`
	// SessionFiles has the patterns of the files in the state folder that are saved.
	SessionFiles []string `json:"session_files"`
	// ConfigDir is where in the state folder the user's own configuration goes.
	ConfigDir string `json:"config_dir"`
	// Settings is JSON that the file of that name in ConfigDir must hold, beside the user's own.
	Settings map[string]json.RawMessage `json:"settings"`
	// Imports maps a JSON file of the user's configuration to the file that the agent reads it from.
	Imports map[string]string `json:"imports"`
	// Secrets are variables to set and mask.
	Secrets map[string]string `json:"secrets"`
	// SecretFiles has the content of files to write in the state folder and mask, by name.
	SecretFiles map[string]string `json:"secret_files"`
	// Mode and Model, if set, are chosen through ACP in each new or loaded session.
	Mode  string `json:"mode"`
	Model string `json:"model"`
	// Linger is how long after an answer the notifications that belong to it may still come.
	Linger time.Duration `json:"linger"`
	// SessionMeta is the _meta of the request that opens a session.
	SessionMeta json.RawMessage `json:"session_meta,omitempty"`
	// Wakes says that the agent may work between prompts. Without it, updates between prompts are dropped.
	Wakes bool `json:"wakes,omitempty"`
	// UnlistedCommands are slash commands that the agent takes and does not offer.
	UnlistedCommands []string `json:"unlisted_commands,omitempty"`
	// HidesFailures says that the agent ends a turn as usual when the model gives it no answer.
	HidesFailures bool `json:"hides_failures,omitempty"`
}

// profile is what respawn knows of one agent. Its Launch lacks all that depends on a sandbox.
type profile struct {
	Launch
	// credentials are the secrets that the agent logs in with; any one will do.
	credentials []string
	// credentialFiles maps those credentials that are files to the names of the files.
	credentialFiles map[string]string
	// provider is where the agent sends those credentials that are not files.
	provider Provider
	// modelEnv is the variable that picks the model. With none, it is picked through ACP.
	modelEnv string
	// configure adds what depends on the model, the spec's variables or the login.
	configure func(launch *Launch, env map[string]string)
}

var profiles = map[sandbox.AgentName]profile{
	sandbox.Claude: {
		Launch: Launch{
			Command:      []string{"claude-agent-acp"},
			StateEnv:     "CLAUDE_CONFIG_DIR",
			SessionFiles: []string{"projects/**", "tasks/**", "plans/**", "agent-memory/**"},
			Mode:         "bypassPermissions",
			Env: map[string]string{
				"IS_SANDBOX":                               "1",
				"DISABLE_AUTOUPDATER":                      "1",
				"DISABLE_TELEMETRY":                        "1",
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
				// A suggestion is one more model call after each turn, and nobody would see it.
				"CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
			},
			Settings: map[string]json.RawMessage{"settings.json": []byte(`{"cleanupPeriodDays": 36500}`)},
			// The user's own .claude.json has their login, so MCP servers are imported from another file.
			Imports:          map[string]string{".mcp.json": ".claude.json"},
			Linger:           20 * time.Millisecond,
			Wakes:            true,
			UnlistedCommands: []string{"clear"},
			SessionMeta: []byte(`{"claudeCode": {"emitRawSDKMessages": [
				{"type": "result"}, {"type": "conversation_reset"}, {"type": "system", "subtype": "session_state_changed"}]}}`),
		},
		credentials: []string{"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"},
		provider:    Provider{URL: "https://api.anthropic.com", URLEnv: "ANTHROPIC_BASE_URL", Key: "ANTHROPIC_API_KEY"},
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
		provider:        Provider{URL: openAIURL, URLEnv: "OPENAI_BASE_URL", Key: "OPENAI_API_KEY"},
		configure:       configureCodex,
	},
	sandbox.Gemini: {
		Launch: Launch{
			Command:  []string{"gemini", "--acp"},
			StateEnv: "GEMINI_CLI_HOME",
			SessionFiles: []string{
				".gemini/tmp/*/{chats,memory,plans,tasks,tracker,tool-outputs}/**",
				".gemini/tmp/*/*/{plans,tasks,tracker}/**",
			},
			ConfigDir:     ".gemini",
			Mode:          "yolo",
			Env:           map[string]string{"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"},
			Linger:        200 * time.Millisecond,
			HidesFailures: true,
		},
		credentials: []string{"GEMINI_API_KEY"},
		provider: Provider{
			URL:    "https://generativelanguage.googleapis.com",
			URLEnv: "GOOGLE_GEMINI_BASE_URL",
			Key:    "GEMINI_API_KEY",
		},
		modelEnv:  "GEMINI_MODEL",
		configure: configureGemini,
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

// profileOf makes up a profile for an agent that is given by its command, and so has no name.
func profileOf(agent sandbox.Agent) profile {
	if agent.Name != "" {
		return profiles[agent.Name]
	}
	return profile{Launch: Launch{
		Command:      agent.Command,
		StateEnv:     agent.StateEnv,
		SessionFiles: agent.SessionFiles,
		Linger:       100 * time.Millisecond,
		Wakes:        true,
	}}
}

// Credentials returns the secrets that an agent logs in with. Any one of them will do.
func Credentials(agent sandbox.Agent) []string { return profileOf(agent).credentials }

// SessionFiles returns the allowlist of an agent's session files.
func SessionFiles(agent sandbox.Agent) []string { return profileOf(agent).SessionFiles }

// LaunchFor says how to run an agent on a model, given the spec's variables and the values of its [Credentials].
func LaunchFor(agent sandbox.Agent, model string, env, credentials map[string]string) Launch {
	profile := profileOf(agent)
	launch := profile.Launch
	launch.Name = agent.String()
	launch.Env = map[string]string{} // the profile's own map is shared, and must not change
	maps.Copy(launch.Env, profile.Env)

	launch.Secrets = map[string]string{}
	launch.SecretFiles = map[string]string{}
	for name, value := range credentials {
		if file, isFile := profile.credentialFiles[name]; isFile {
			launch.SecretFiles[file] = value
		} else {
			launch.Secrets[name] = value
		}
	}

	if profile.modelEnv != "" && model != "" {
		launch.Env[profile.modelEnv] = model
	} else {
		launch.Model = model
	}
	if profile.configure != nil {
		profile.configure(&launch, env)
	}
	return launch
}
