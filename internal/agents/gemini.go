package agents

import (
	"encoding/json"
	"fmt"
)

// configureGemini logs in with the key, unless the spec's variables ask for Vertex AI.
func configureGemini(launch *Launch, env map[string]string) {
	login := "gemini-api-key"
	if env["GOOGLE_GENAI_USE_VERTEXAI"] == "true" {
		login = "vertex-ai"
	}
	launch.Settings = map[string]json.RawMessage{"settings.json": fmt.Appendf(nil, `{
		"security": {"auth": {"selectedType": %q}},
		"privacy": {"usageStatisticsEnabled": false},
		"general": {"enableAutoUpdate": false, "sessionRetention": {"enabled": false}}}`, login)}
}
