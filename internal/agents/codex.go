package agents

import (
	"cmp"
	"encoding/json"
)

const openAIURL = "https://api.openai.com/v1"

// codexConfig is the JSON of the variable CODEX_CONFIG.
type codexConfig struct {
	Model           string                   `json:"model,omitempty"`
	Provider        string                   `json:"model_provider,omitempty"`
	Providers       map[string]codexProvider `json:"model_providers,omitempty"`
	CheckForUpdates bool                     `json:"check_for_update_on_startup"`
	// AllowLoginShell stays false: a login shell would read /etc/profile, which resets the PATH that setup exported.
	AllowLoginShell bool            `json:"allow_login_shell"`
	Analytics       map[string]bool `json:"analytics"`
	Feedback        map[string]bool `json:"feedback"`
	Features        map[string]bool `json:"features"`
}

type codexProvider struct {
	Name      string `json:"name"`
	BaseURL   string `json:"base_url"`
	WireAPI   string `json:"wire_api"`
	EnvKey    string `json:"env_key,omitempty"`
	UsesLogin bool   `json:"requires_openai_auth"`
}

// configureCodex goes through variables, which leaves config.toml to the user.
func configureCodex(launch *Launch, env map[string]string) {
	config := codexConfig{
		Model:     launch.Model,
		Analytics: map[string]bool{"enabled": false},
		Feedback:  map[string]bool{"enabled": false},
		Features:  map[string]bool{"plugins": false, "shell_snapshot": false},
	}
	launch.Model = "" // so it is not chosen through ACP as well
	if provider, needed := ownCodexProvider(launch, env); needed {
		config.Provider = "respawn"
		config.Providers = map[string]codexProvider{"respawn": provider}
	}
	// The spec may choose one of the user's providers, such as Azure or Ollama.
	config.Provider = cmp.Or(env["MODEL_PROVIDER"], config.Provider)
	if config.Provider != "" {
		launch.Env["MODEL_PROVIDER"] = config.Provider
	}
	encoded, _ := json.Marshal(config) // strings and booleans always encode
	launch.Env["CODEX_CONFIG"] = string(encoded)
}

// ownCodexProvider returns a provider in place of the built-in one, which would write an API key to
// auth.json. The built-in one will do for a login that goes through no proxy.
func ownCodexProvider(launch *Launch, env map[string]string) (provider codexProvider, needed bool) {
	hasLogin := len(launch.SecretFiles) > 0
	proxyURL := env["OPENAI_BASE_URL"]
	if hasLogin && proxyURL == "" {
		return codexProvider{}, false
	}
	provider = codexProvider{
		Name:      "OpenAI API",
		BaseURL:   cmp.Or(proxyURL, openAIURL),
		WireAPI:   "responses",
		UsesLogin: hasLogin,
	}
	hasKey := launch.Secrets["OPENAI_API_KEY"] != "" || env["OPENAI_API_KEY"] != ""
	if hasKey && !hasLogin {
		provider.EnvKey = "OPENAI_API_KEY"
	}
	return provider, true
}
