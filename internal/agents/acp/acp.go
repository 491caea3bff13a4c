// Package acp has the part of the Agent Client Protocol, version 1, that respawn speaks, as a
// client and as an agent. The guest uses it to drive agents, and the client to serve editors. The
// types ignore fields and kinds that they do not know.
package acp

import (
	"encoding/base64"
	"encoding/json"

	"github.com/respawn/respawn/sandbox"
)

// Version is the version of the protocol.
const Version = 1

// These are the methods. Those that start with an underscore are extensions.
const (
	MethodInitialize = "initialize"
	MethodNew        = "session/new"
	MethodLoad       = "session/load"
	MethodList       = "session/list"
	MethodPrompt     = "session/prompt"
	MethodCancel     = "session/cancel"
	MethodSetMode    = "session/set_mode"
	MethodSetModel   = "session/set_model"
	MethodSetOption  = "session/set_config_option"
	MethodUpdate     = "session/update"
	MethodPermission = "session/request_permission"
	MethodSteer      = "_session/steering"
	MethodClaude     = "_claude/sdkMessage"
)

// CodeNotFound is the JSON-RPC error for a session that does not exist.
const CodeNotFound = -32002

// Empty is an object with no fields.
type Empty struct{}

// InitializeParams opens a connection.
type InitializeParams struct {
	ProtocolVersion    int   `json:"protocolVersion"`
	ClientCapabilities Empty `json:"clientCapabilities"`
}

// InitializeResult says what an agent can do.
type InitializeResult struct {
	ProtocolVersion   int          `json:"protocolVersion"`
	AgentCapabilities Capabilities `json:"agentCapabilities"`
	AgentInfo         Info         `json:"agentInfo,omitzero"`
	Meta              Meta         `json:"_meta,omitzero"`
}

// Info names an agent.
type Info struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Capabilities are an agent's optional features.
type Capabilities struct {
	LoadSession bool `json:"loadSession"`
	Prompt      struct {
		Image           bool `json:"image"`
		EmbeddedContext bool `json:"embeddedContext"`
	} `json:"promptCapabilities,omitzero"`
	Session struct {
		List *Empty `json:"list,omitempty"`
	} `json:"sessionCapabilities,omitzero"`
}

// Meta has the extensions that respawn uses.
type Meta struct {
	Steering struct {
		Supported    bool   `json:"supported,omitempty"`
		IdleBehavior string `json:"idleBehavior,omitempty"`
	} `json:"steering,omitzero"`
	TerminalOutputDelta struct {
		Data string `json:"data"`
	} `json:"terminal_output_delta,omitzero"`
	Codex struct {
		ThreadStatus struct {
			Type WorkState `json:"type"`
		} `json:"threadStatus"`
	} `json:"codex,omitzero"`
}

// SessionParams opens, loads or names a session.
type SessionParams struct {
	SessionID  string            `json:"sessionId,omitempty"`
	CWD        string            `json:"cwd,omitempty"`
	MCPServers []json.RawMessage `json:"mcpServers,omitzero"`
	Meta       json.RawMessage   `json:"_meta,omitempty"`
}

// SessionResult describes a new or loaded session.
type SessionResult struct {
	SessionID     string         `json:"sessionId,omitempty"`
	ConfigOptions []ConfigOption `json:"configOptions,omitempty"`
}

// ConfigOption is a setting of a session.
type ConfigOption struct {
	ID       string `json:"id"`
	Category string `json:"category"`
}

// SettingParams changes a session's mode, its model or one of its options.
type SettingParams struct {
	SessionID string `json:"sessionId"`
	ModeID    string `json:"modeId,omitempty"`
	ModelID   string `json:"modelId,omitempty"`
	ConfigID  string `json:"configId,omitempty"`
	Value     string `json:"value,omitempty"`
}

// ListResult has an agent's sessions.
type ListResult struct {
	Sessions []SessionInfo `json:"sessions"`
}

// SessionInfo is one item of a [ListResult].
type SessionInfo struct {
	SessionID string `json:"sessionId"`
	CWD       string `json:"cwd"`
	Title     string `json:"title,omitempty"`
	UpdatedAt string `json:"updatedAt,omitempty"`
}

// BlockType says what a [Block] is.
type BlockType string

// These are the types of block that respawn reads or sends.
const (
	TextBlock     BlockType = "text"
	ImageBlock    BlockType = "image"
	LinkBlock     BlockType = "resource_link"
	ResourceBlock BlockType = "resource"
)

// Block is a piece of content.
type Block struct {
	Type BlockType `json:"type"`
	Text string    `json:"text"`
	URI  string    `json:"uri,omitempty"`
	// Data is an image in base64.
	Data      string            `json:"data,omitempty"`
	MediaType sandbox.MediaType `json:"mimeType,omitempty"`
	Resource  Resource          `json:"resource,omitzero"`
}

// Resource is a file that is embedded in a prompt: its Text, or its Blob in base64.
type Resource struct {
	URI  string `json:"uri"`
	Text string `json:"text"`
	Blob string `json:"blob,omitempty"`
}

// Text returns a block of text.
func Text(text string) Block { return Block{Type: TextBlock, Text: text} }

// Image returns the block of an image.
func Image(mediaType sandbox.MediaType, content []byte) Block {
	return Block{Type: ImageBlock, MediaType: mediaType, Data: base64.StdEncoding.EncodeToString(content)}
}

// PromptParams is a prompt, or a message that steers one.
type PromptParams struct {
	SessionID string  `json:"sessionId"`
	Prompt    []Block `json:"prompt"`
	Meta      Meta    `json:"_meta,omitzero"`
}

// PromptResult ends a turn.
type PromptResult struct {
	StopReason string `json:"stopReason"`
	Usage      Usage  `json:"usage,omitzero"`
}

// Usage counts a turn's tokens.
type Usage struct {
	InputTokens       int64 `json:"inputTokens"`
	OutputTokens      int64 `json:"outputTokens"`
	CachedReadTokens  int64 `json:"cachedReadTokens"`
	CachedWriteTokens int64 `json:"cachedWriteTokens"`
}

// SteerResult says what became of a steering message.
type SteerResult struct {
	Outcome string `json:"outcome"`
}

// These are the outcomes of steering. As an idle behaviour, PromptRequired keeps an idle agent from starting a turn.
const (
	Injected       = "injected"
	PromptRequired = "promptRequired"
)

// PermissionParams asks whether a tool may run.
type PermissionParams struct {
	Options []struct {
		ID   string `json:"optionId"`
		Kind string `json:"kind"`
	} `json:"options"`
}

// PermissionResult answers [PermissionParams].
type PermissionResult struct {
	Outcome struct {
		Outcome  string `json:"outcome"`
		OptionID string `json:"optionId,omitempty"`
	} `json:"outcome"`
}
