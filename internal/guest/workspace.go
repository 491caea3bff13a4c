package guest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/sandbox"
)

// A workspace is whole once a clone or a restore has filled it. Then markerFile holds the volume's
// name. While the volume is empty or half full, as when Docker has made it anew or a restore was
// killed, the file holds notWholeMarker.
const (
	markerFile     = ".respawn-volume"
	notWholeMarker = "not whole"
)

func (s *server) workspaceIsWhole() bool {
	marker, err := readWithin(s.workspaceDir, filepath.Join(s.workspaceDir, markerFile))
	if errors.Is(err, fs.ErrNotExist) {
		return s.workspaceHasFiles() // if it has, its user has removed the marker
	}
	return err == nil && string(marker) == s.marker
}

func (s *server) workspaceHasFiles() bool {
	entries, _ := os.ReadDir(s.workspaceDir) // a folder that cannot be read counts as empty
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return entry.Name() != "lost+found" && !strings.HasPrefix(entry.Name(), markerFile)
	})
}

func (s *server) writeMarker(text string) error {
	return ownAccount().writeFile(s.workspaceDir, markerFile, []byte(text), 0o644)
}

// markIfNotWhole keeps a file that is written to a new volume from making it pass for a whole one.
func (s *server) markIfNotWhole() error {
	if s.workspaceIsWhole() {
		return nil
	}
	return s.writeMarker(notWholeMarker)
}

// fillOptions change what [server.fillWorkspace] does.
type fillOptions struct {
	// overwrite fills a workspace that is whole already.
	overwrite bool
	// partial leaves the workspace marked as not whole, since there is more to come.
	partial bool
}

// fillWorkspace calls write and then marks the workspace as whole. It leaves one that is whole already alone.
func (s *server) fillWorkspace(options fillOptions, write func() error) error {
	s.workspaceMu.Lock()
	defer s.workspaceMu.Unlock()
	if s.workspaceIsWhole() && !options.overwrite {
		return nil
	}
	if err := s.writeMarker(notWholeMarker); err != nil {
		return err
	}
	s.forgetGitCheck()
	if err := write(); err != nil || options.partial {
		return err
	}
	return s.writeMarker(s.marker)
}

func (s *server) workspaceTree(exclude []string) checkpoint.Tree {
	tree := checkpoint.Tree{
		Dir:      s.workspaceDir,
		Cache:    s.privatePath("workspace"),
		Mapped:   s.mappedFiles,
		MaxBytes: sandbox.MaxWorkspaceBytes,
		MaxFiles: sandbox.MaxWorkspaceFiles,
		Skip: func(path string, _ bool) bool {
			return path == markerFile || checkpoint.Excludes(exclude, path)
		},
	}
	if s.overlay.LayerID != "" {
		tree.Overlay = &s.overlay
	}
	return tree
}

// recreateProjectDir makes the project folder anew if its user has removed it.
func (s *server) recreateProjectDir() {
	if _, err := os.Lstat(s.projectDir()); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	if s.workspaceIsWhole() || s.gate.status().Ready {
		_ = s.account.mkdir(s.projectDir(), 0o755) // if this fails, commands run in the workspace
	}
}

// chownWorkspace gives the files of the workspace's owner to the image's user, when that has changed.
func (s *server) chownWorkspace() error {
	top, err := os.Stat(s.workspaceDir)
	if err != nil {
		return err
	}
	previousOwner := ownerOf(top)
	// Only root can give files away, and the top of a claim stays root's.
	if previousOwner == s.account.UID || os.Geteuid() != 0 {
		return nil
	}
	err = filepath.WalkDir(s.workspaceDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == s.workspaceDir {
			return err
		}
		info, err := entry.Info()
		if err != nil || ownerOf(info) != previousOwner {
			return err
		}
		return s.account.chown(path)
	})
	if err != nil {
		return err
	}
	// The folder itself comes last, so that a run which is cut short is done again.
	return s.account.chown(s.workspaceDir)
}

func ownerOf(info fs.FileInfo) int {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid)
}

// minFreeBytes is the least room with which a volume does not count as full.
const minFreeBytes = 64 << 10

// diskFull reports whether the sandbox's user has no room left on one of the volumes.
func (s *server) diskFull() bool { return s.volumeFull(s.workspaceDir) || s.volumeFull(s.stateDir) }

func (s *server) volumeFull(dir string) bool {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil || disk.Blocks == 0 {
		return false
	}
	freeBlocks := disk.Bavail
	if s.account.UID == 0 { // root may use the reserved blocks
		freeBlocks = disk.Bfree
	}
	return freeBlocks*uint64(disk.Bsize) < minFreeBytes
}
