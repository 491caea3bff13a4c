package records

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/sandbox"
)

// Settings is a spec and the checksums of the files that it uploaded.
type Settings struct {
	Spec sandbox.Spec `json:"spec"`
	sandbox.Uploads
}

// Files lists the uploaded files.
func (s Settings) Files() []string {
	checksums := []string{s.Repo, s.Setup, s.AgentConfig, s.Install}
	return slices.DeleteFunc(checksums, func(id string) bool { return id == "" })
}

// With returns the settings with the fields of change that are set, less those named in unset.
func (s Settings) With(change Settings, unset []string) (Settings, error) {
	spec, err := s.Spec.Without(unset)
	if err != nil {
		return s, err
	}
	newAgent := change.Spec.Agent
	if !newAgent.IsZero() && newAgent.String() != spec.Agent.String() {
		spec.Model = "" // One agent's model means nothing to another.
	}
	next := Settings{Spec: spec.Merge(change.Spec).WithDefaults()}
	if next.Spec.Repo != "" && !next.Spec.RepoIsURL() {
		next.Repo = cmp.Or(change.Repo, s.Repo)
	}
	if next.Spec.Setup != "" {
		next.Setup = cmp.Or(change.Setup, s.Setup)
	}
	if next.Spec.Install.Script != "" {
		next.Install = cmp.Or(change.Install, s.Install)
	}
	if next.Spec.AgentConfig != "" {
		next.AgentConfig = cmp.Or(change.AgentConfig, s.AgentConfig)
	}
	return next, next.Spec.Validate()
}

// WithWanted returns the record with new settings. Labels, the idle policy, what a checkpoint leaves out and
// the allowlist of a sandbox that is behind the gateway hold at once; the rest is pending.
func (r Sandbox) WithWanted(wanted Settings) Sandbox {
	r.Settings.Spec.Labels = wanted.Spec.Labels
	r.Settings.Spec.Idle = wanted.Spec.Idle
	r.Settings.Spec.Checkpoint = wanted.Spec.Checkpoint
	if inForce := r.Settings.Spec.Egress; inForce != nil && wanted.Spec.Egress != nil {
		r.Settings.Spec.Egress = &sandbox.Egress{Allow: wanted.Spec.Egress.Allow, Inject: inForce.Inject}
	}

	r.PendingFailed = false
	r.Pending = nil
	if !r.Settings.Equal(wanted) {
		r.Pending = &wanted
	}
	return r
}

// Equal compares settings as they are stored, so an empty map or list equals a nil one.
func (s Settings) Equal(other Settings) bool {
	// Both have passed Validate, which encodes them, so there is no error.
	encoded, _ := json.Marshal(s)
	otherEncoded, _ := json.Marshal(other)
	return slices.Equal(encoded, otherEncoded)
}

// SameRepo reports whether two settings start a workspace alike.
func (s Settings) SameRepo(other Settings) bool {
	return s.Spec.Repo == other.Spec.Repo && s.Spec.Branch == other.Spec.Branch && s.Repo == other.Repo
}

// KeepsOutMoreThan reports whether the settings keep a secret out of a sandbox behind the gateway that a container on
// earlier ones has had.
func (s Settings) KeepsOutMoreThan(earlier Settings) bool {
	if s.Spec.Egress == nil {
		return false
	}
	wasInside := func(name string) bool { return agents.GoesInside(earlier.Spec, name) }
	isTakenOut := func(name string) bool { return wasInside(name) && !agents.GoesInside(s.Spec, name) }
	return earlier.Spec.Egress == nil || slices.ContainsFunc(earlier.Spec.Secrets, isTakenOut)
}

// WithoutSecrets returns settings that ask for no secret, and send the agents' keys to their own providers.
func (s Settings) WithoutSecrets() Settings {
	s.Spec.Secrets = nil
	s.Spec.Git.TokenSecret = ""
	if s.Spec.Egress != nil {
		s.Spec.Egress = &sandbox.Egress{Allow: s.Spec.Egress.Allow}
	}
	s.Spec.Env = maps.Clone(s.Spec.Env)
	for _, name := range sandbox.BuiltInAgents() {
		delete(s.Spec.Env, agents.ProviderOf(sandbox.Agent{Name: name}).URLEnv)
	}
	return s
}

// ApplyWith names the command that applies all of the pending settings, if there are any.
func (r Sandbox) ApplyWith() sandbox.Applier {
	switch {
	case r.Pending == nil:
		return ""
	case r.Pending.SameRepo(r.Settings):
		return sandbox.ByRestart
	}
	return sandbox.ByReset
}

// Wanted returns the newest settings.
func (r Sandbox) Wanted() Settings {
	if r.Pending != nil {
		return *r.Pending
	}
	return r.Settings
}
