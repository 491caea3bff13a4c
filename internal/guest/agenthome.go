package guest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

func (s *server) agentConfigPath(checksum string) string {
	return s.privatePath("agent-config-" + filepath.Base(checksum) + ".tar")
}

func (s *server) putAgentConfig(_ context.Context, checksum string, archive io.Reader) (guestapi.None, error) {
	file, err := renameio.NewPendingFile(s.agentConfigPath(checksum), renameio.WithTempDir(s.privatePath()))
	if err != nil {
		return guestapi.None{}, err
	}
	defer file.Cleanup() //nolint:errcheck // it does nothing after a success
	if _, err := io.Copy(file, archive); err != nil {
		return guestapi.None{}, err
	}
	return guestapi.None{}, file.CloseAtomicallyReplace()
}

// prepareAgentHome puts the user's configuration, the agent's settings and its login in the state folder.
func (c *conversation) prepareAgentHome(in guestapi.AgentInput) error {
	launch := in.Launch
	secretValues := slices.Collect(maps.Values(launch.Secrets))
	secretValues = slices.AppendSeq(secretValues, maps.Values(launch.SecretFiles))
	if err := c.server.secrets.add(secretValues...); err != nil {
		return err
	}
	if err := c.makeFolders(); err != nil {
		return err
	}
	configDir := filepath.Join(c.agentHome(), launch.ConfigDir)
	if err := c.server.account.mkdir(configDir, 0o700); err != nil {
		return err
	}
	if in.Config != "" {
		if err := c.server.extractAgentConfig(in.Config, configDir); err != nil {
			return err
		}
	}
	if err := c.applySettings(launch); err != nil {
		return err
	}
	for name, login := range launch.SecretFiles {
		if err := c.writeLogin(name, login); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) extractAgentConfig(checksum, dir string) error {
	archive, err := os.Open(s.agentConfigPath(checksum))
	if err != nil {
		return guestapi.CodeNeedsConfig.Errorf("the guest lacks the agent's configuration")
	}
	defer archive.Close()
	return checkpoint.Extract(archive, dir, s.account.Owner)
}

// applySettings merges the launch's settings and imports into the files of the user's configuration.
func (c *conversation) applySettings(launch agents.Launch) error {
	settingsByFile := map[string]json.RawMessage{}
	maps.Copy(settingsByFile, launch.Settings)
	for source, target := range launch.Imports {
		imported, err := c.readSettings(filepath.Join(launch.ConfigDir, source))
		if err != nil {
			return err
		}
		if len(imported) > 0 {
			settingsByFile[target] = imported
		}
	}
	for name, settings := range settingsByFile {
		if err := c.mergeSettings(filepath.Join(launch.ConfigDir, name), settings); err != nil {
			return err
		}
	}
	return nil
}

func (c *conversation) readHomeFile(name string) ([]byte, error) {
	return readWithin(c.agentHome(), filepath.Join(c.agentHome(), name))
}

// readSettings returns nothing for a file that is not there.
func (c *conversation) readSettings(name string) (json.RawMessage, error) {
	text, err := c.readHomeFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	if len(text) > 0 && !json.Valid(text) {
		return nil, sandbox.CodeFailed.Errorf("the agent's %s is not valid JSON; mend it in agent_config", name)
	}
	return text, nil
}

func (c *conversation) mergeSettings(name string, settings json.RawMessage) error {
	existing, err := c.readSettings(name)
	if err != nil {
		return err
	}
	return c.server.account.writeFile(c.agentHome(), name, mergeJSON(existing, settings), 0o600)
}

// mergeJSON merges two objects key by key, at every depth. Of any other two values, override wins.
func mergeJSON(base, override json.RawMessage) json.RawMessage {
	var fields, overridingFields map[string]json.RawMessage
	if err := json.Unmarshal(base, &fields); err != nil || fields == nil {
		return override
	}
	if err := json.Unmarshal(override, &overridingFields); err != nil {
		return override
	}
	for key, value := range overridingFields {
		fields[key] = mergeJSON(fields[key], value)
	}
	merged, _ := json.Marshal(fields) // they were parsed from JSON, so they encode
	return merged
}

// writeLogin leaves the file alone while the secret is the same, since the agent refreshes its tokens there.
func (c *conversation) writeLogin(name, login string) error {
	digest := fmt.Appendf(nil, "%x", sha256.Sum256([]byte(login)))
	digestPath := c.privatePath(filepath.Base(name) + ".sha256")
	previousDigest, _ := os.ReadFile(digestPath) // there is none the first time
	if _, err := os.Lstat(filepath.Join(c.agentHome(), name)); err == nil && bytes.Equal(previousDigest, digest) {
		return nil
	}
	if err := c.server.account.writeFile(c.agentHome(), name, []byte(login), 0o600); err != nil {
		return err
	}
	return os.WriteFile(digestPath, digest, 0o600)
}

// maskRefreshedLogins adds to the secrets what the login files hold now, since the agent rewrites them.
func (c *conversation) maskRefreshedLogins(launch agents.Launch) error {
	for name := range launch.SecretFiles {
		login, err := c.readHomeFile(name)
		if err != nil {
			continue
		}
		if err := c.server.secrets.add(string(login)); err != nil {
			return err
		}
	}
	return nil
}

// chownAgentHome gives the state folder to the image's user, which may have changed. An agent that
// cannot write its session file answers as usual, and saves nothing.
func (c *conversation) chownAgentHome() error {
	if c.server.account.credential == nil {
		return nil
	}
	return filepath.WalkDir(c.agentHome(), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return c.server.account.chown(path)
	})
}
