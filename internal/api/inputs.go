package api

import (
	"regexp"

	"github.com/respawn/respawn/sandbox"
)

var requestIDPattern = regexp.MustCompile(`^[!-~]{1,200}$`)

// ValidateRequestID checks the id of a request, which travels in the header Idempotency-Key.
func ValidateRequestID(id string) error {
	if !requestIDPattern.MatchString(id) {
		return sandbox.CodeInvalid.Errorf("a request id is 1 to 200 printable ASCII characters, with no spaces")
	}
	return nil
}

// The types below are the bodies of requests. Their names are those of the OpenAPI document's schemas.

// Settings is a spec and its files.
type Settings struct {
	Spec          sandbox.Spec    `json:"spec,omitzero"`
	SetupScript   string          `json:"setup_script,omitempty" maxLength:"1048576" doc:"Replaces the repository's own"`
	InstallScript string          `json:"install_script,omitempty" maxLength:"1048576" doc:"Replaces the repository's own"`
	Uploads       sandbox.Uploads `json:"uploads,omitzero" doc:"From the uploads route, for each path in the spec"`
}

// CreateInputBody describes a new sandbox.
type CreateInputBody struct {
	Name    string `json:"name,omitempty" doc:"By default one is made up"`
	Title   string `json:"title,omitempty" maxLength:"65536" doc:"The title of its main conversation"`
	NoCache bool   `json:"no_cache,omitempty" doc:"Run install.sh even if its result is cached"`
	Settings
}

// SetInputBody is a change to a sandbox's settings.
type SetInputBody struct {
	Settings
	Replace bool     `json:"replace,omitempty" doc:"The spec is the whole of the settings"`
	Unset   []string `json:"unset,omitempty" doc:"Fields such as model, or items such as env.NAME"`
}

// TextInputBody is a prompt.
type TextInputBody struct {
	Text  string         `json:"text"`
	Files []sandbox.File `json:"files,omitempty" doc:"Images and text files. With any, the text may be empty."`
}

// SteerInputBody is a message for a live turn.
type SteerInputBody struct {
	Text         string `json:"text"`
	OnlyIntoTurn bool   `json:"only_into_turn,omitempty" doc:"Drop a message that the live turn does not take"`
}

// Overrides is what a new conversation has of its own, and does not take from its parent.
type Overrides struct {
	Agent sandbox.Agent `json:"agent,omitzero"`
	Model string        `json:"model,omitempty"`
	Title string        `json:"title,omitempty" maxLength:"65536"`
}

// NewInputBody describes an empty conversation.
type NewInputBody struct {
	Name          string `json:"name"`
	Parent        string `json:"parent,omitempty" doc:"The conversation whose agent and model it takes; by default main"`
	ParentSandbox string `json:"parent_sandbox,omitempty" doc:"The parent's sandbox; by default the same one"`
	Overrides
}

// ForkInputBody says where a fork goes, and what it keeps of its parent.
type ForkInputBody struct {
	To         string          `json:"to" doc:"BOX/NAME. A sandbox that does not exist is made."`
	At         *int            `json:"at,omitempty" doc:"The last turn kept; by default the newest"`
	Drop       []sandbox.Range `json:"drop,omitempty"`
	Thread     string          `json:"thread,omitempty" doc:"The text of the editable route, after editing"`
	Summary    string          `json:"summary,omitempty" doc:"All that the fork knows"`
	WithSystem bool            `json:"with_system,omitempty"`
	Overrides
}

// SummaryInputBody says which turns to summarize.
type SummaryInputBody struct {
	At *int `json:"at,omitempty" doc:"The last turn; by default the newest"`
}

// ExecInputBody is a command, and all of its input.
type ExecInputBody struct {
	Command []string `json:"command" minItems:"1"`
	Stdin   string   `json:"stdin,omitempty"`
}
