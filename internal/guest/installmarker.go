package guest

import (
	"context"
	"encoding/json"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guest/keyfiles"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// An install writes to the workspace, which checkpoints carry, and to the system, which stays with its container. So
// each has a file that names the run which wrote it. The install is current while both name the same run, and neither
// the script nor a key file has changed since.

// installMarkerFile is in the workspace, beside the project folder.
const installMarkerFile = ".respawn-install"

type installMarker struct {
	// Install is the id of a shared install, or of a run in place.
	Install string `json:"install"`
	// Checksum covers the script, and the KeyFiles that the Patterns found.
	Checksum string   `json:"checksum"`
	Patterns []string `json:"patterns,omitempty"`
	KeyFiles []string `json:"key_files"`
}

// readInstallMarker reports false for a marker that is missing or damaged.
func (s *server) readInstallMarker() (marker installMarker, ok bool) {
	data, err := readWithin(s.workspaceDir, filepath.Join(s.workspaceDir, installMarkerFile))
	return marker, err == nil && json.Unmarshal(data, &marker) == nil
}

func (s *server) writeInstallMarker(marker installMarker) error {
	data, err := json.Marshal(marker)
	if err != nil {
		return err
	}
	return ownAccount().writeFile(s.workspaceDir, installMarkerFile, data, 0o644)
}

// markInstalled notes that the workspace has an install for its key files as they are now, which may be with a lock
// file that the script wrote.
func (s *server) markInstalled(ctx context.Context, id string, spec guestapi.InstallSpec, known []string) error {
	found, err := s.readInstallScript(spec)
	if err != nil || found == nil {
		return err
	}
	marker, err := s.describeKeyFiles(ctx, *found, spec.Key, known)
	if err != nil {
		return err
	}
	marker.Install = id
	return s.writeInstallMarker(marker)
}

func (s *server) installState(ctx context.Context, spec guestapi.InstallSpec) (guestapi.InstallState, error) {
	found, err := s.readInstallScript(spec)
	if err != nil || found == nil {
		return guestapi.NoInstall, err
	}
	then, _ := s.readInstallMarker() // One that is missing names no install.
	if then.Install == "" || then.Install != s.systemInstall() || !slices.Equal(then.Patterns, spec.Key) {
		return guestapi.InstallStale, nil
	}
	now, err := s.describeKeyFiles(ctx, *found, spec.Key, then.KeyFiles)
	if err != nil || now.Checksum != then.Checksum {
		return guestapi.InstallStale, err
	}
	return guestapi.InstallCurrent, nil
}

// describeKeyFiles does not search the project, which would take as long as the install is large, and would find the
// manifests that builds write. It looks at the files that are known, those at the top, and those that git lists.
func (s *server) describeKeyFiles(
	ctx context.Context, installScript script, patterns keyfiles.Patterns, known []string,
) (installMarker, error) {
	s.recreateProjectDir()
	project, err := s.openProject()
	if err != nil {
		return installMarker{}, err
	}
	defer project.Close()
	atTop, err := fs.Glob(project.FS(), "*")
	if err != nil {
		return installMarker{}, err
	}
	files := patterns.Among(project, slices.Concat(known, atTop, s.filesKnownToGit(ctx)))
	checksum, err := keyfiles.Checksum(project, normaliseText(installScript.text), files)
	return installMarker{Checksum: checksum, Patterns: patterns, KeyFiles: files}, err
}

// listingTimeout is for a file that never answers, such as a pipe.
const listingTimeout = sandbox.Duration(time.Minute)

// filesKnownToGit lists the project's files that are not ignored, or none if git cannot.
func (s *server) filesKnownToGit(ctx context.Context) []string {
	if !s.projectIsRepository() {
		return nil
	}
	ctx, cancel := withRunningTimeout(ctx, listingTimeout, context.DeadlineExceeded)
	defer cancel()
	args := []string{"git", "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--others", "--exclude-standard"}
	for _, folder := range keyfiles.PackageFolders {
		args = append(args, "--exclude="+folder)
	}
	cmd := s.newChild(ctx, s.childEnv(nil), args...)
	cmd.WaitDelay = time.Second
	listing, _ := cmd.Output()
	return git.SplitItems(string(listing))
}

// knownKeyFiles returns those of the last install. If that had other patterns, or there was none, it searches.
func (s *server) knownKeyFiles(spec guestapi.InstallSpec) ([]string, error) {
	if marker, ok := s.readInstallMarker(); ok && slices.Equal(marker.Patterns, spec.Key) {
		return marker.KeyFiles, nil
	}
	s.recreateProjectDir()
	project, err := s.openProject()
	if err != nil {
		return nil, err
	}
	defer project.Close()
	return keyfiles.Patterns(spec.Key).Find(project)
}
