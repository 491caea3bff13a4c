package sandbox

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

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
	override(&s.Install.Script, change.Install.Script)
	override(&s.Network, change.Network)
	override(&s.CPUs, change.CPUs)
	override(&s.Memory, change.Memory)
	override(&s.Disk, change.Disk)
	override(&s.SetupTimeout, change.SetupTimeout)
	override(&s.LoadTimeout, change.LoadTimeout)
	override(&s.TurnTimeout, change.TurnTimeout)
	override(&s.Idle.Pause, change.Idle.Pause)
	override(&s.Idle.Stop, change.Idle.Stop)
	override(&s.Idle.Recycle, change.Idle.Recycle)
	override(&s.Idle.Archive, change.Idle.Archive)
	s.Labels = mergeMaps(s.Labels, change.Labels)
	s.Env = mergeMaps(s.Env, change.Env)
	s.Egress = s.Egress.merge(change.Egress)
	s.Include = mergeLists(s.Include, change.Include)
	s.Install.Key = mergeLists(s.Install.Key, change.Install.Key)
	s.Secrets = mergeLists(s.Secrets, change.Secrets)
	s.Checkpoint.Exclude = mergeLists(s.Checkpoint.Exclude, change.Checkpoint.Exclude)
	return s
}

// override sets a field to a value, unless that is zero.
func override[T comparable](field *T, value T) { *field = cmp.Or(value, *field) }

func mergeMaps[Value string | []string](base, change map[string]Value) map[string]Value {
	if len(change) == 0 {
		return base
	}
	merged := map[string]Value{}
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

// Without returns the spec with fields back at zero. A field is named as in YAML, and an item of a
// map or list as in "env.NAME" or "secrets.NAME".
func (s Spec) Without(fields []string) (Spec, error) {
	s.Env = maps.Clone(s.Env)
	s.Labels = maps.Clone(s.Labels)
	for _, field := range fields {
		if !s.unset(field) {
			return s, CodeInvalid.Errorf(
				"%q cannot be unset: name a field such as model, or an item such as env.NAME", field)
		}
	}
	return s, nil
}

// unset removes an item or clears a field, and reports whether the name is that of either.
func (s *Spec) unset(name string) bool {
	collection, key, _ := strings.Cut(name, ".")
	if key != "" && s.unsetItem(collection, key) {
		return true
	}
	return s.unsetField(name)
}

func (s *Spec) unsetItem(collection, key string) bool {
	switch collection {
	case "env":
		delete(s.Env, key)
	case "labels":
		delete(s.Labels, key)
	case "include":
		s.Include = slices.DeleteFunc(slices.Clone(s.Include), func(pattern string) bool { return pattern == key })
	case "secrets":
		s.Secrets = slices.DeleteFunc(slices.Clone(s.Secrets), func(name string) bool { return name == key })
	case "egress":
		var isField bool
		s.Egress, isField = s.Egress.without(key)
		return isField
	default:
		return false
	}
	return true
}

func (s *Spec) unsetField(field string) bool {
	switch field {
	case "image":
		s.Image = ""
	case "agent_config":
		s.AgentConfig = ""
	case "model":
		s.Model = ""
	case "repo":
		s.Repo = ""
	case "branch":
		s.Branch = ""
	case "include":
		s.Include = nil
	case "git":
		s.Git = Git{}
	case "git.token_secret":
		s.Git.TokenSecret = ""
	case "setup":
		s.Setup = ""
	case "install":
		s.Install = Install{}
	case "install.script":
		s.Install.Script = ""
	case "install.key":
		s.Install.Key = nil
	case "labels":
		s.Labels = nil
	case "env":
		s.Env = nil
	case "secrets":
		s.Secrets = nil
	case "network":
		s.Network = ""
	case "egress":
		s.Egress = nil
	case "cpus":
		s.CPUs = 0
	case "memory":
		s.Memory = 0
	case "disk":
		s.Disk = 0
	case "setup_timeout":
		s.SetupTimeout = 0
	case "load_timeout":
		s.LoadTimeout = 0
	case "turn_timeout":
		s.TurnTimeout = 0
	case "idle":
		s.Idle = Idle{}
	case "checkpoint", "checkpoint.exclude":
		s.Checkpoint = CheckpointPolicy{}
	default:
		return false
	}
	return true
}
