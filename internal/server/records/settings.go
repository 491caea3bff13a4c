package records

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/respawn/respawn/sandbox"
)

// Settings is a spec and the checksums of the files that it uploaded.
type Settings struct {
	Spec sandbox.Spec `json:"spec"`
	sandbox.Uploads
}

// Files lists the uploaded files.
func (s Settings) Files() []string {
	return slices.DeleteFunc([]string{s.Repo, s.Setup, s.AgentConfig}, func(id string) bool { return id == "" })
}

// With returns the settings with the fields of change that are set, less those named in unset.
func (s Settings) With(change Settings, unset []string) (Settings, error) {
	spec, err := s.Spec.Without(unset)
	if err != nil {
		return s, err
	}
	if agent := change.Spec.Agent; !agent.IsZero() && agent.String() != spec.Agent.String() {
		spec.Model = "" // one agent's model means nothing to another
	}
	next := Settings{Spec: spec.Merge(change.Spec).WithDefaults()}
	if next.Spec.Repo != "" && !next.Spec.RepoIsURL() {
		next.Repo = cmp.Or(change.Repo, s.Repo)
	}
	if next.Spec.Setup != "" {
		next.Setup = cmp.Or(change.Setup, s.Setup)
	}
	if next.Spec.AgentConfig != "" {
		next.AgentConfig = cmp.Or(change.AgentConfig, s.AgentConfig)
	}
	return next, next.Spec.Validate()
}

// WithWanted returns the record with new settings. Labels, the idle policy and what a checkpoint leaves
// out hold at once; the rest is pending.
func (r Sandbox) WithWanted(wanted Settings) Sandbox {
	running := &r.Settings.Spec
	running.Labels, running.Idle, running.Checkpoint = wanted.Spec.Labels, wanted.Spec.Idle, wanted.Spec.Checkpoint
	r.Pending, r.PendingFailed = &wanted, false
	was, _ := json.Marshal(r.Settings) // both passed Validate, which encodes them
	if is, _ := json.Marshal(wanted); slices.Equal(was, is) {
		r.Pending = nil
	}
	return r
}

// SameRepo reports whether two settings start a workspace alike.
func (s Settings) SameRepo(other Settings) bool {
	return s.Spec.Repo == other.Spec.Repo && s.Spec.Branch == other.Spec.Branch && s.Repo == other.Repo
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
