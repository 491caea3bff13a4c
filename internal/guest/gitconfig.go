package guest

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
)

const gitTokenFile = "git-token"

// setGitToken puts the token where the credential helper finds it, in memory-backed storage.
func (s *server) setGitToken(token string) error {
	if token == "" {
		return nil
	}
	if err := s.secrets.add(token); err != nil {
		return err
	}
	return s.account.writeFile(s.runDir, gitTokenFile, []byte(token), 0o600)
}

// gitCredential is the credential helper. git asks it only about the repository's own host.
func gitCredential(tokenFile, action string) error {
	if action != "get" {
		return nil
	}
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("username=x-access-token\npassword=%s\n", bytes.TrimSpace(token))
	return err
}

// addGitConfig configures git through variables, so that nothing is written to a file. The caller holds mu.
func (s *server) addGitConfig(env map[string]string) {
	env["RESPAWN_GUEST"] = s.executable // Hooks, filters and the credential helper run it.
	addGitSetting(env, "user.name", cmp.Or(s.config.Git.Name, "respawn"))
	addGitSetting(env, "user.email", cmp.Or(s.config.Git.Email, "respawn@localhost"))

	repo, err := url.Parse(s.config.Repo)
	if err != nil || repo.Host == "" || s.config.GitToken == "" {
		return
	}
	env["RESPAWN_GIT_TOKEN_FILE"] = filepath.Join(s.runDir, gitTokenFile)
	const helper = `!"$RESPAWN_GUEST" git-credential "$RESPAWN_GIT_TOKEN_FILE"`
	addGitSetting(env, "credential."+repo.Scheme+"://"+repo.Host+".helper", helper)
}

// addGitSetting adds a setting after those that env has already.
func addGitSetting(env map[string]string, key, value string) {
	count, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"]) // a variable that is not set counts as 0
	env[fmt.Sprint("GIT_CONFIG_KEY_", count)] = key
	env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = value
	env["GIT_CONFIG_COUNT"] = strconv.Itoa(count + 1)
}
