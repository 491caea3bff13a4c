package sandbox

// Uploads has the checksums under which the local files of a [Spec] were uploaded to a worker.
type Uploads struct {
	Repo        string `json:"repo,omitempty"`
	Setup       string `json:"setup,omitempty"`
	AgentConfig string `json:"agent_config,omitempty"`
	Install     string `json:"install,omitempty"`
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
	case spec.Install.Script != "" && u.Install == "":
		missing = "install"
	case spec.AgentConfig != "" && u.AgentConfig == "":
		missing = "agent_config"
	default:
		return nil
	}
	return CodeInvalid.Errorf(
		"%s is a path on your machine: upload it first, and give its checksum in uploads.%[1]s", missing)
}
