package sandbox

import (
	"maps"
	"slices"
	"strings"
)

// Uploads has the checksums under which the local files of a [Spec] were uploaded to a worker.
type Uploads struct {
	Repo        string `json:"repo,omitempty"`
	Setup       string `json:"setup,omitempty"`
	AgentConfig string `json:"agent_config,omitempty"`
}

// Cover returns an error with [CodeInvalid] if the spec has a local path that was not uploaded.
// A worker never reads such a path itself.
func (u Uploads) Cover(spec Spec) error {
	var missing string
	switch {
	case spec.Repo != "" && !spec.RepoIsURL() && u.Repo == "":
		missing = "repo"
	case spec.Setup != "" && u.Setup == "":
		missing = "setup"
	case spec.AgentConfig != "" && u.AgentConfig == "":
		missing = "agent_config"
	default:
		return nil
	}
	return CodeInvalid.Errorf("%s is a path on your machine: upload it first, and give its checksum in uploads.%[1]s", missing)
}

// Without returns the spec with fields back at zero. A field is named as in YAML, and an item of a
// map or list as in "env.NAME" or "secrets.NAME".
func (s Spec) Without(fields []string) (Spec, error) {
	s.Env, s.Labels = maps.Clone(s.Env), maps.Clone(s.Labels)
	for _, field := range fields {
		if kind, key, _ := strings.Cut(field, "."); key == "" || !s.dropItem(kind, key) {
			if !s.dropField(field) {
				return s, CodeInvalid.Errorf("%q cannot be unset: name a field such as model, or an item such as env.NAME", field)
			}
		}
	}
	return s, nil
}

func (s *Spec) dropItem(kind, key string) bool {
	switch kind {
	case "env":
		delete(s.Env, key)
	case "labels":
		delete(s.Labels, key)
	case "secrets":
		s.Secrets = slices.DeleteFunc(slices.Clone(s.Secrets), func(name string) bool { return name == key })
	default:
		return false
	}
	return true
}

func (s *Spec) dropField(field string) bool {
	drop, known := map[string]func(){
		"image": zero(&s.Image), "agent_config": zero(&s.AgentConfig), "model": zero(&s.Model), "repo": zero(&s.Repo),
		"branch": zero(&s.Branch), "git": zero(&s.Git), "git.token_secret": zero(&s.Git.TokenSecret), "setup": zero(&s.Setup),
		"labels": zero(&s.Labels), "env": zero(&s.Env), "secrets": zero(&s.Secrets), "network": zero(&s.Network),
		"cpus": zero(&s.CPUs), "memory": zero(&s.Memory), "setup_timeout": zero(&s.SetupTimeout),
		"load_timeout": zero(&s.LoadTimeout), "turn_timeout": zero(&s.TurnTimeout), "idle": zero(&s.Idle),
		"checkpoint": zero(&s.Checkpoint), "checkpoint.exclude": zero(&s.Checkpoint),
	}[field]
	if known {
		drop()
	}
	return known
}

func zero[T any](field *T) func() { return func() { *field = *new(T) } }
