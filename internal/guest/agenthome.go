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

func (s *server) agentConfig(checksum string) string {
	return s.private("agent-config-" + filepath.Base(checksum) + ".tar")
}

func (s *server) putAgentConfig(_ context.Context, checksum string, archive io.Reader) (guestapi.None, error) {
	file, err := renameio.NewPendingFile(s.agentConfig(checksum), renameio.WithTempDir(s.private()))
	if err != nil {
		return guestapi.None{}, err
	}
	defer file.Cleanup() //nolint:errcheck // it does nothing after a success
	if _, err := io.Copy(file, archive); err != nil {
		return guestapi.None{}, err
	}
	return guestapi.None{}, file.CloseAtomicallyReplace()
}

// furnish puts the user's configuration, the agent's settings and its login in the state folder.
func (c *conversation) furnish(in guestapi.AgentInput) error {
	launch := in.Launch
	values := slices.Concat(slices.Collect(maps.Values(launch.Secrets)), slices.Collect(maps.Values(launch.SecretFiles)))
	if err := errors.Join(c.secrets.add(values...), c.makeFolders()); err != nil {
		return err
	}
	if err := c.account.mkdir(filepath.Join(c.home(), launch.ConfigDir), 0o700); err != nil {
		return err
	}
	if in.Config != "" {
		archive, err := os.Open(c.agentConfig(in.Config))
		if err != nil {
			return guestapi.CodeNeedsConfig.Errorf("the guest lacks the agent's configuration")
		}
		defer archive.Close()
		if err := checkpoint.Extract(archive, filepath.Join(c.home(), launch.ConfigDir), c.account.Owner); err != nil {
			return err
		}
	}
	all := map[string]json.RawMessage{}
	maps.Copy(all, launch.Settings)
	for from, into := range launch.Imports {
		imported, err := c.readSettings(filepath.Join(launch.ConfigDir, from))
		if err != nil {
			return err
		}
		if len(imported) > 0 {
			all[into] = imported
		}
	}
	for name, settings := range all {
		if err := c.addSettings(filepath.Join(launch.ConfigDir, name), settings); err != nil {
			return err
		}
	}
	for name, login := range launch.SecretFiles {
		if err := c.writeLogin(name, login); err != nil {
			return err
		}
	}
	return nil
}

// readSettings returns nothing for a file that is not there.
func (c *conversation) readSettings(name string) (json.RawMessage, error) {
	text, err := readWithin(c.home(), filepath.Join(c.home(), name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); len(text) > 0 && !json.Valid(text) {
		return nil, sandbox.CodeFailed.Errorf("the agent's %s is not valid JSON; mend it in agent_config", name)
	}
	return text, nil
}

func (c *conversation) addSettings(name string, settings json.RawMessage) error {
	own, err := c.readSettings(name)
	if err != nil {
		return err
	}
	return c.account.write(c.home(), name, mergeJSON(own, settings), 0o600)
}

// mergeJSON returns base with the values of over, object within object.
func mergeJSON(base, over json.RawMessage) json.RawMessage {
	var into, from map[string]json.RawMessage
	if json.Unmarshal(base, &into) != nil || json.Unmarshal(over, &from) != nil || into == nil {
		return over
	}
	for key, value := range from {
		into[key] = mergeJSON(into[key], value)
	}
	merged, _ := json.Marshal(into) // its parts were just parsed
	return merged
}

// writeLogin leaves the file alone while the secret is the same, since the agent refreshes its tokens there.
func (c *conversation) writeLogin(name, login string) error {
	note, digest := c.notes(filepath.Base(name)+".sha256"), fmt.Appendf(nil, "%x", sha256.Sum256([]byte(login)))
	written, _ := os.ReadFile(note) // none yet
	if _, err := os.Lstat(filepath.Join(c.home(), name)); err == nil && bytes.Equal(written, digest) {
		return nil
	}
	if err := c.account.write(c.home(), name, []byte(login), 0o600); err != nil {
		return err
	}
	return os.WriteFile(note, digest, 0o600)
}

func (c *conversation) maskRefreshedLogins(launch agents.Launch) error {
	for name := range launch.SecretFiles {
		if login, err := readWithin(c.home(), filepath.Join(c.home(), name)); err == nil {
			if err := c.secrets.add(string(login)); err != nil {
				return err
			}
		}
	}
	return nil
}
