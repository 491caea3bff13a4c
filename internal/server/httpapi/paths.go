package httpapi

import "github.com/respawn/respawn/sandbox"

// The types that a route's input embeds are exported because huma reads no others.

const (
	sandboxRoute      = "/sandboxes/{sandbox}"
	conversationRoute = sandboxRoute + "/conversations/{conversation}"
	turnRoute         = conversationRoute + "/turns/{turn}"
)

// SandboxPath names a sandbox.
type SandboxPath struct {
	Sandbox string `path:"sandbox" doc:"The sandbox's name or id"`
}

// ConversationPath names a conversation.
type ConversationPath struct {
	SandboxPath
	Conversation string `path:"conversation" doc:"The conversation's name, such as main"`
}

func (p ConversationPath) ref() sandbox.Ref {
	return sandbox.Ref{Sandbox: p.Sandbox, Conversation: p.Conversation}
}

// TurnPath names a turn.
type TurnPath struct {
	ConversationPath
	Turn int `path:"turn" minimum:"1"`
}
