package sandbox

import (
	"bytes"
	"encoding/json"
)

// AgentName names a built-in agent.
type AgentName string

// The built-in agents.
const (
	Claude   AgentName = "claude"
	Codex    AgentName = "codex"
	Gemini   AgentName = "gemini"
	Scripted AgentName = "scripted" // needs no model
)

// BuiltInAgents returns the name of each built-in agent.
func BuiltInAgents() []AgentName { return []AgentName{Claude, Codex, Gemini, Scripted} }

// Agent is a built-in agent, written as its name, or any ACP agent, written as an object.
type Agent struct {
	Name    AgentName `json:"-"`
	Command []string  `json:"command,omitempty"`
	// StateEnv is the variable that tells the agent where to keep its state.
	StateEnv string `json:"state_env,omitempty"`
	// SessionFiles has glob patterns for the files of that folder that make up a session.
	SessionFiles []string `json:"session_files,omitempty"`
}

// customAgent is an [Agent] without its methods, so that it is encoded as a plain object.
type customAgent Agent

// IsZero reports whether no agent is given.
func (a Agent) IsZero() bool {
	return a.Name == "" && a.Command == nil && a.StateEnv == "" && a.SessionFiles == nil
}

func (a Agent) String() string {
	if len(a.Command) > 0 {
		return a.Command[0]
	}
	return string(a.Name)
}

// MarshalJSON implements [json.Marshaler].
func (a Agent) MarshalJSON() ([]byte, error) {
	if a.Name != "" {
		return json.Marshal(a.Name)
	}
	return json.Marshal(customAgent(a))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (a *Agent) UnmarshalJSON(data []byte) error {
	*a = Agent{}
	if bytes.HasPrefix(data, []byte(`"`)) {
		err := json.Unmarshal(data, &a.Name)
		*a = a.Canonical()
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode((*customAgent)(a))
}

// Canonical returns the agent with a built-in's name in lower case, however it was written.
func (a Agent) Canonical() Agent {
	a.Name = canonical(a.Name, BuiltInAgents()...)
	return a
}
