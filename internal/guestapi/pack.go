package guestapi

import "github.com/respawn/respawn/internal/checkpoint"

// Tree names the workspace or, with Conversation set, that conversation's session files.
type Tree struct {
	Exclude      []string `json:"exclude,omitempty"`
	Conversation string   `json:"conversation,omitempty"`
	SessionFiles []string `json:"session_files,omitempty"`
}

// PackInput asks for a layer, to be known as ID, with what changed since Base.
type PackInput struct {
	Tree Tree                `json:"tree"`
	Base checkpoint.Snapshot `json:"base"`
	ID   string              `json:"id"`
	// Format is the newest that the worker takes. A guest uses it for the workspace alone.
	Format checkpoint.Format `json:"format,omitempty"`
}

// Packed says that the tree is the first Keep layers of the base and, unless Empty, the one that follows.
type Packed struct {
	Keep    int     `json:"keep"`
	Empty   bool    `json:"empty"`
	Session Session `json:"session,omitzero"`
	// Ahead says that the session also has a later turn than Session.Turn, typed in the agent's terminal.
	Ahead bool `json:"ahead,omitempty"`
	// CanSettle says that the guest has the call Settle.
	CanSettle bool `json:"can_settle,omitempty"`
	// Inexact says that Settle did not succeed, so the tree may hold files of different moments.
	Inexact bool `json:"inexact,omitempty"`
	// Format is that of the layer that follows.
	Format checkpoint.Format `json:"format,omitempty"`
}
