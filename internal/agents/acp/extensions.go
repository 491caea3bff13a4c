package acp

// Cost is what a session has cost so far, and not one turn. A usage_update may have it.
type Cost struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
}

// WorkState is what Claude Code or Codex says of its own work. ACP itself has no word for that.
type WorkState string

// These are the states that respawn acts on.
const (
	ClaudeRunning WorkState = "running"
	CodexActive   WorkState = "active"
	CodexFailed   WorkState = "systemError"
	Idle          WorkState = "idle"
)

// ClaudeMessageType says what a [ClaudeMessage] is.
type ClaudeMessageType string

// These are the messages that respawn asks Claude Code's adapter to pass on.
const (
	ClaudeState  ClaudeMessageType = "system"
	ClaudeResult ClaudeMessageType = "result" // it ends one stretch of work, of which a turn may have several
	ClaudeReset  ClaudeMessageType = "conversation_reset"
)

// ClaudeNotification carries a message of Claude Code's own.
type ClaudeNotification struct {
	Message ClaudeMessage `json:"message"`
}

// ClaudeMessage has the fields of such a message that respawn reads.
type ClaudeMessage struct {
	Type  ClaudeMessageType `json:"type"`
	State WorkState         `json:"state"`
	// SessionID names the session's file. After /clear it differs from the id that ACP goes on with.
	SessionID string `json:"session_id"`
	IsError   bool   `json:"is_error"`
	Result    string `json:"result"`
	Usage     struct {
		Input      int64 `json:"input_tokens"`
		Output     int64 `json:"output_tokens"`
		CacheRead  int64 `json:"cache_read_input_tokens"`
		CacheWrite int64 `json:"cache_creation_input_tokens"`
	} `json:"usage"`
}
