package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Spec says what a sandbox is made of. It names secrets and never holds their values.
// A field left at zero takes its default.
type Spec struct {
	Image string `json:"image,omitempty" doc:"A Linux image with sh. The default has the built-in agents."`
	Agent Agent  `json:"agent,omitzero"`
	// AgentConfig, Setup and a Repo that is no URL are paths on the client's machine.
	AgentConfig  string            `json:"agent_config,omitempty"`
	Model        string            `json:"model,omitempty"`
	Repo         string            `json:"repo,omitempty"`
	Branch       string            `json:"branch,omitempty"`
	Git          Git               `json:"git,omitzero"`
	Setup        string            `json:"setup,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	Secrets      []string          `json:"secrets,omitempty"`
	Network      string            `json:"network,omitempty"`
	CPUs         float64           `json:"cpus,omitempty"`
	Memory       Size              `json:"memory,omitempty"`
	SetupTimeout Duration          `json:"setup_timeout,omitempty"`
	LoadTimeout  Duration          `json:"load_timeout,omitempty"`
	TurnTimeout  Duration          `json:"turn_timeout,omitempty"`
	Idle         Idle              `json:"idle,omitzero"`
	Checkpoint   CheckpointPolicy  `json:"checkpoint,omitzero"`
}

// Networks that are not the name of a Docker network.
const (
	NetworkDefault = "default" // the internet, and no other sandbox
	NetworkNone    = "none"
)

// Git is the identity that the agent commits under, and the secret that lets it fetch and push.
type Git struct {
	Name        string `json:"name,omitempty"`
	Email       string `json:"email,omitempty"`
	TokenSecret string `json:"token_secret,omitempty"`
}

// Idle says how long after its last use a sandbox enters each state.
type Idle struct {
	Pause   Duration `json:"pause,omitempty"`
	Stop    Duration `json:"stop,omitempty"`
	Recycle Duration `json:"recycle,omitempty"`
	Archive Duration `json:"archive,omitempty"`
}

// CheckpointPolicy says what a checkpoint leaves out.
type CheckpointPolicy struct {
	// Exclude has glob patterns, matched from /workspace and from the project folder.
	Exclude []string `json:"exclude,omitempty"`
}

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

// Canonical returns the spec with its fixed words, such as claude and none, in lower case. A client
// does this before it sends a spec, since workflows take one as it is.
func (s Spec) Canonical() Spec {
	s.Agent = s.Agent.Canonical()
	s.Network = canonical(s.Network, NetworkDefault, NetworkNone, "host")
	return s
}

// canonical returns the fixed word that differs from word only in case, or else word itself.
func canonical[Word ~string](word Word, fixed ...Word) Word {
	for _, candidate := range fixed {
		if strings.EqualFold(string(word), string(candidate)) {
			return candidate
		}
	}
	return word
}

// WithDefaults returns the spec with a value in each field that has a default.
func (s Spec) WithDefaults() Spec {
	return Spec{
		Agent:        Agent{Name: Claude},
		Network:      NetworkDefault,
		Memory:       8 << 30,
		SetupTimeout: Duration(10 * time.Minute),
		LoadTimeout:  Duration(time.Minute),
		TurnTimeout:  Duration(6 * time.Hour),
		Idle:         Idle{Pause: Duration(15 * time.Minute), Stop: Duration(4 * time.Hour), Recycle: Never, Archive: Never},
	}.Merge(s)
}

// Merge returns s with the fields that are set in change. Maps and lists are added to.
func (s Spec) Merge(change Spec) Spec {
	if !change.Agent.IsZero() {
		s.Agent = change.Agent
	}
	override(&s.Image, change.Image)
	override(&s.AgentConfig, change.AgentConfig)
	override(&s.Model, change.Model)
	override(&s.Repo, change.Repo)
	override(&s.Branch, change.Branch)
	override(&s.Git.Name, change.Git.Name)
	override(&s.Git.Email, change.Git.Email)
	override(&s.Git.TokenSecret, change.Git.TokenSecret)
	override(&s.Setup, change.Setup)
	override(&s.Network, change.Network)
	override(&s.CPUs, change.CPUs)
	override(&s.Memory, change.Memory)
	override(&s.SetupTimeout, change.SetupTimeout)
	override(&s.LoadTimeout, change.LoadTimeout)
	override(&s.TurnTimeout, change.TurnTimeout)
	override(&s.Idle.Pause, change.Idle.Pause)
	override(&s.Idle.Stop, change.Idle.Stop)
	override(&s.Idle.Recycle, change.Idle.Recycle)
	override(&s.Idle.Archive, change.Idle.Archive)
	s.Labels = mergeMaps(s.Labels, change.Labels)
	s.Env = mergeMaps(s.Env, change.Env)
	s.Secrets = mergeLists(s.Secrets, change.Secrets)
	s.Checkpoint.Exclude = mergeLists(s.Checkpoint.Exclude, change.Checkpoint.Exclude)
	return s
}

func override[T comparable](field *T, value T) { *field = cmp.Or(value, *field) }

func mergeMaps(base, change map[string]string) map[string]string {
	if len(change) == 0 {
		return base
	}
	merged := map[string]string{}
	maps.Copy(merged, base)
	maps.Copy(merged, change)
	return merged
}

func mergeLists(base, change []string) []string {
	for _, item := range change {
		if !slices.Contains(base, item) {
			base = append(slices.Clip(base), item)
		}
	}
	return base
}

var remotePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*://|[\w.-]+@[\w.-]+:)`)

// RepoIsURL reports whether Repo is cloned in the sandbox, and not uploaded from the client.
func (s Spec) RepoIsURL() bool { return remotePattern.MatchString(s.Repo) }
