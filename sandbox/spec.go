package sandbox

import (
	"regexp"
	"strings"
	"time"
)

// Spec says what a sandbox is made of. It names secrets and never holds their values.
// A field left at zero takes its default.
type Spec struct {
	Image string `json:"image,omitempty" doc:"A Linux image with sh. The default has the built-in agents."`
	Agent Agent  `json:"agent,omitzero"`
	// AgentConfig, Setup, Install.Script and a Repo that is no URL are paths on the client's machine.
	AgentConfig  string            `json:"agent_config,omitempty"`
	Model        string            `json:"model,omitempty"`
	Repo         string            `json:"repo,omitempty"`
	Branch       string            `json:"branch,omitempty"`
	Include      []string          `json:"include,omitempty" doc:"Globs of ignored files to upload with repo."`
	Git          Git               `json:"git,omitzero"`
	Setup        string            `json:"setup,omitempty"`
	Install      Install           `json:"install,omitzero"`
	Labels       map[string]string `json:"labels,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	Secrets      []string          `json:"secrets,omitempty"`
	Network      string            `json:"network,omitempty"`
	Egress       *Egress           `json:"egress,omitempty" doc:"If given, even as {}, the sandbox is behind the gateway."`
	CPUs         float64           `json:"cpus,omitempty"`
	Memory       Size              `json:"memory,omitempty"`
	Disk         Size              `json:"disk,omitempty" doc:"The size of the workspace's claim, on Kubernetes."`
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

// Canonical returns the spec with its fixed words, such as claude and none, in lower case. A client
// does this before it sends a spec, since workflows take one as it is.
func (s Spec) Canonical() Spec {
	s.Agent = s.Agent.Canonical()
	s.Network = canonical(s.Network, NetworkDefault, NetworkNone, "host")
	s.Egress = s.Egress.canonical()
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
	// Workflow code calls this, so a history replays only while it gives the same result.
	defaults := Spec{
		Agent:        Agent{Name: Claude},
		Network:      NetworkDefault,
		Memory:       8 << 30,
		SetupTimeout: Duration(10 * time.Minute),
		LoadTimeout:  Duration(time.Minute),
		TurnTimeout:  Duration(6 * time.Hour),
		Idle: Idle{
			Pause:   Duration(15 * time.Minute),
			Stop:    Duration(4 * time.Hour),
			Recycle: Never,
			Archive: Never,
		},
	}
	return defaults.Merge(s)
}

// remotePattern matches the start of a URL, or of git's short form user@host:path.
var remotePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*://|[\w.-]+@[\w.-]+:)`)

// RepoIsURL reports whether Repo is cloned in the sandbox, and not uploaded from the client.
func (s Spec) RepoIsURL() bool { return remotePattern.MatchString(s.Repo) }
