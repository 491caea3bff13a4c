package portable

import (
	"encoding/json"
	"path"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// CodexDefaultProvider is the model provider of a Codex that is not configured to use another.
const CodexDefaultProvider = "openai"

func codexFile(session Session, place Place) string {
	started := session.StartedAt
	name := "rollout-" + started.Format("2006-01-02T15-04-05") + "-" + place.ID + extension
	return path.Join("sessions", started.Format("2006/01/02"), name)
}

// codexMeta is the payload of a session's first line, less what names one machine's folders and tools.
type codexMeta struct {
	ID        string `json:"id"`
	SessionID string `json:"session_id"`
	Folder    string `json:"cwd"`
	Provider  string `json:"model_provider"`

	Timestamp        json.RawMessage `json:"timestamp,omitempty"`
	Originator       json.RawMessage `json:"originator,omitempty"`
	Version          json.RawMessage `json:"cli_version,omitempty"`
	Source           json.RawMessage `json:"source,omitempty"`
	ThreadSource     json.RawMessage `json:"thread_source,omitempty"`
	BaseInstructions json.RawMessage `json:"base_instructions,omitempty"`
	HistoryMode      json.RawMessage `json:"history_mode,omitempty"`
	ContextWindow    json.RawMessage `json:"context_window,omitempty"`
}

// rewriteCodex leaves out the lines from which Codex would restore its provider, its folder and its policy for
// approvals. A session from a sandbox would otherwise go on at home without ever asking.
func rewriteCodex(line []byte, from Session, to Place) ([]byte, error) {
	kind := gjson.GetBytes(line, "type").Str
	payload := gjson.GetBytes(line, "payload")
	payloadKind := payload.Get("type")
	switch {
	case kind == "" || !payload.IsObject() || (payloadKind.Exists() && payloadKind.Type != gjson.String):
		// Codex writes no such line, but its parser can take an array for an object, and a number or an object for a type.
		return nil, nil
	case kind == "turn_context" || payloadKind.Str == "thread_settings_applied":
		return nil, nil
	case kind != "session_meta":
		return replaceFields(line, to.ID, "payload.thread_id", "payload.session_id")
	}
	var meta codexMeta
	if json.Unmarshal([]byte(payload.Raw), &meta) != nil || meta.ID != from.ID {
		return nil, nil //nolint:nilerr // This is not the session's own, but that of one which it was forked from.
	}
	meta.ID, meta.SessionID, meta.Folder, meta.Provider = to.ID, to.ID, to.Folder, to.Provider
	return sjson.SetBytes(line, "payload", meta)
}
