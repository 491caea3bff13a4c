package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/transcript/mask"
)

// The system is a container's own files: all but its volumes. Outside a container it is the home folder.

// installedSystem is the content of [guestapi.InstallExportsFile].
type installedSystem struct {
	// Install is as in an [installMarker].
	Install string `json:"install"`
	// Volume is the workspace that a run in place was for. A snapshot of the system may come to have another.
	Volume  string            `json:"volume,omitempty"`
	Exports map[string]string `json:"exports"`
}

func (s *server) inContainer() bool { return s.family == "" }

func (s *server) systemDir() string {
	if s.inContainer() {
		return "/"
	}
	return s.account.home
}

func (s *server) systemTree() (checkpoint.Tree, error) {
	tree := checkpoint.Tree{Dir: s.systemDir()}
	if !s.inContainer() {
		return tree, nil
	}
	mounts, err := mountinfo.GetMounts(nil)
	isMountPoint := map[string]bool{}
	for _, mount := range mounts {
		isMountPoint[strings.TrimPrefix(mount.Mountpoint, "/")] = true
	}
	delete(isMountPoint, strings.TrimPrefix(s.exportsDir, "/"))
	isRoot := os.Geteuid() == 0
	tree.Skip = func(path string, isDir bool) bool {
		// An install runs as the guest's own user if that is not root, and then cannot have written there.
		isClosed := isDir && !isRoot && errors.Is(unix.Access("/"+path, unix.R_OK|unix.X_OK), fs.ErrPermission)
		return isMountPoint[path] || isClosed
	}
	return tree, err
}

// exportsFolder has [guestapi.InstallExportsFile].
func (s *server) exportsFolder() string { return cmp.Or(s.exportsDir, s.systemDir()) }

// systemInstall returns the id of the install that the system has, or "".
func (s *server) systemInstall() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.installed.Install
}

// Outside a container each sandbox has folders of its own. In stored exports these stand for them, since no variable
// can hold a NUL.
const (
	workspacePlaceholder = "\x00workspace"
	homePlaceholder      = "\x00home"
)

func secretPlaceholder(name string) string { return "\x00secret " + name + "\x00" }

// withoutSecrets makes exports fit for the disk. They then also follow a secret that is rotated.
func (s *server) withoutSecrets(exports map[string]string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var oldAndNew []string
	for name, value := range s.config.Secrets {
		if len(value) >= mask.MinLength {
			oldAndNew = append(oldAndNew, value, secretPlaceholder(name))
		}
	}
	return replaceInValues(exports, oldAndNew...)
}

// installExports leaves out a variable with a secret that the sandbox no longer has. The caller holds mu.
func (s *server) installExports() map[string]string {
	var oldAndNew []string
	for name, value := range s.config.Secrets {
		oldAndNew = append(oldAndNew, secretPlaceholder(name), value)
	}
	exports := replaceInValues(s.installed.Exports, oldAndNew...)
	maps.DeleteFunc(exports, func(_, value string) bool { return strings.Contains(value, "\x00") })
	return exports
}

// loadInstalledSystem takes a file that is missing or damaged for no install, so that the script runs again.
func (s *server) loadInstalledSystem() {
	var stored installedSystem
	data, err := os.ReadFile(filepath.Join(s.exportsFolder(), guestapi.InstallExportsFile))
	if err != nil || json.Unmarshal(data, &stored) != nil {
		stored = installedSystem{}
	}
	if stored.Volume != "" && stored.Volume != s.marker {
		stored.Install = ""
	}
	stored.Exports = replaceInValues(stored.Exports, workspacePlaceholder, s.workspaceDir, homePlaceholder, s.account.home)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.installed = stored
}

func (s *server) saveInstalledSystem(system installedSystem) error {
	if !s.inContainer() {
		system.Exports = replaceInValues(system.Exports,
			s.workspaceDir, workspacePlaceholder, s.account.home, homePlaceholder)
	}
	data, err := json.Marshal(system)
	if err != nil {
		return err
	}
	if err := ownAccount().writeFile(s.exportsFolder(), guestapi.InstallExportsFile, data, 0o600); err != nil {
		return err
	}
	s.loadInstalledSystem()
	return nil
}

func replaceInValues(variables map[string]string, oldAndNew ...string) map[string]string {
	replacer := strings.NewReplacer(oldAndNew...)
	replaced := map[string]string{}
	for name, value := range variables {
		replaced[name] = replacer.Replace(value)
	}
	return replaced
}

func (s *server) applyInstalledSystem(
	ctx context.Context, layer checkpoint.Layer, content io.Reader,
) (guestapi.None, error) {
	s.workspaceMu.Lock()
	defer s.workspaceMu.Unlock()
	defer s.freeMemory.Reset(freeMemoryAfter)
	system, err := s.systemTree()
	if err != nil {
		return guestapi.None{}, err
	}
	if err := s.withProgress(ctx, system).Apply(checkpoint.Snapshot{layer}, content); err != nil {
		// The file that says what the system has may have come before the failure.
		return guestapi.None{}, errors.Join(err, s.saveInstalledSystem(installedSystem{}))
	}
	s.loadInstalledSystem()
	return guestapi.None{}, nil
}
