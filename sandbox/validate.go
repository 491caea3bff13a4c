package sandbox

import (
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var (
	variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	networkPattern  = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)
)

const minMemory Size = 32 << 20

const minDisk Size = 64 << 20

// Validate returns an error with [CodeInvalid] for the first field that cannot work.
// It passes over fields that are not set.
func (s Spec) Validate() error {
	// Workflow code calls this, so a history replays only while it gives the same result.
	checks := []func() error{
		s.validateSize,
		s.Agent.Validate,
		s.validateRepo,
		s.validateInclude,
		s.validateInstall,
		s.validateEnv,
		s.validateSecrets,
		s.validateNetwork,
		s.validateEgress,
		s.validateResources,
	}
	for _, check := range checks {
		if err := check(); err != nil {
			return err
		}
	}
	return validateGlobs("checkpoint.exclude", s.Checkpoint.Exclude)
}

func (s Spec) validateSize() error {
	data, err := json.Marshal(s)
	switch {
	case err != nil:
		return CodeInvalid.Errorf("the spec is not valid: %v", err)
	case len(data) > MaxSpecBytes:
		return CodeInvalid.Errorf("the spec is %d bytes, over the limit of %s", len(data), Size(MaxSpecBytes))
	}
	return nil
}

// Validate returns an error with [CodeInvalid] if the agent is given and cannot work.
func (a Agent) Validate() error {
	switch {
	case a.IsZero():
		return nil
	case a.Name != "":
		if !slices.Contains(BuiltInAgents(), a.Name) {
			return CodeInvalid.Errorf(
				"unknown agent %q: use claude, codex, gemini or scripted, or give a command", a.Name)
		}
		return nil
	case len(a.Command) == 0 || a.Command[0] == "":
		return CodeInvalid.Errorf("agent.command is empty: give the command that starts the ACP agent")
	case a.StateEnv == "" && len(a.SessionFiles) > 0:
		return CodeInvalid.Errorf(
			"agent.session_files needs agent.state_env, the variable that tells the agent where to keep them")
	case a.StateEnv != "" && !variablePattern.MatchString(a.StateEnv):
		return CodeInvalid.Errorf("agent.state_env: %q is not the name of a variable", a.StateEnv)
	}
	return validateGlobs("agent.session_files", a.SessionFiles)
}

func (s Spec) validateRepo() error {
	if strings.HasPrefix(s.Branch, "-") || strings.ContainsAny(s.Branch, " ~^:?*[\\\x00\n") {
		return CodeInvalid.Errorf("branch: %q is not the name of a git branch", s.Branch)
	}
	if !s.RepoIsURL() || !strings.Contains(s.Repo, "://") {
		return nil
	}
	u, err := url.Parse(s.Repo)
	if err != nil {
		return CodeInvalid.Errorf("repo is not a valid URL")
	}
	_, hasPassword := u.User.Password()
	// Over HTTP a token may stand in the user's place, while over SSH the user is only a name such as git.
	hasHTTPUser := u.User != nil && strings.HasPrefix(u.Scheme, "http")
	if hasPassword || hasHTTPUser {
		return CodeInvalid.Errorf(
			"repo has a login in its URL, which would be stored: remove it, and name the token in git.token_secret")
	}
	return nil
}

func (s Spec) validateInclude() error {
	for _, pattern := range s.Include {
		if leavesFolder(pattern) {
			return CodeInvalid.Errorf("include: %q must be a path inside the repo folder, such as .env", pattern)
		}
	}
	return validateGlobs("include", s.Include)
}

func (s Spec) validateInstall() error {
	for _, pattern := range s.Install.Key {
		if leavesFolder(pattern) {
			return CodeInvalid.Errorf(
				"install.key: %q must be a path inside the project folder, such as package-lock.json", pattern)
		}
	}
	return validateGlobs("install.key", s.Install.Key)
}

// leavesFolder reports whether a pattern could match a path outside the folder that it starts in.
func leavesFolder(pattern string) bool {
	return strings.HasPrefix(pattern, "/") || slices.Contains(strings.Split(pattern, "/"), "..")
}

func (s Spec) validateEnv() error {
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		switch {
		case !variablePattern.MatchString(name):
			return CodeInvalid.Errorf("env: %q is not the name of a variable", name)
		case strings.Contains(s.Env[name], "\x00"):
			return CodeInvalid.Errorf("env: the value of %s has a NUL byte", name)
		}
	}
	return nil
}

func (s Spec) validateSecrets() error {
	notAName := func(text string) bool { return !variablePattern.MatchString(text) }
	badToken := s.Git.TokenSecret != "" && notAName(s.Git.TokenSecret)
	if badToken || slices.ContainsFunc(s.Secrets, notAName) {
		// The error does not quote the text, which may be a secret's value typed in place of its name.
		return CodeInvalid.Errorf(
			"secrets and git.token_secret take names such as NPM_TOKEN, never values: the worker holds the values")
	}
	return nil
}

func (s Spec) validateNetwork() error {
	switch {
	case s.Network == "host":
		return CodeInvalid.Errorf(
			"network: a sandbox cannot use the host's network; use default, none or the name of a Docker network")
	case s.Network != "" && !networkPattern.MatchString(s.Network):
		return CodeInvalid.Errorf("network: %q is not default, none or the name of a Docker network", s.Network)
	}
	return nil
}

func (s Spec) validateResources() error {
	switch {
	case s.CPUs != 0 && (s.CPUs < 0.01 || s.CPUs > 4096):
		return CodeInvalid.Errorf("cpus: %v is not between 0.01 and 4096", s.CPUs)
	case s.Memory != 0 && s.Memory < minMemory:
		return CodeInvalid.Errorf(
			"memory: %s is under the least that works, %s; give a unit, as in 4GiB", s.Memory, minMemory)
	case s.Disk != 0 && s.Disk < minDisk:
		return CodeInvalid.Errorf("disk: %s is under the least that works, %s; give a unit, as in 20GiB", s.Disk, minDisk)
	}
	return nil
}

func validateGlobs(field string, patterns []string) error {
	for _, pattern := range patterns {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return CodeInvalid.Errorf("%s: %q is not a valid pattern", field, pattern)
		}
	}
	return nil
}
