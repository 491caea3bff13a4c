package guest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/sandbox"
)

// markerFile has the volume's name once that is whole. While it is empty or half full, as when
// Docker has made it anew or a restore was killed, the file says so.
const (
	markerFile = ".respawn-volume"
	notWhole   = "not whole"
)

// whole takes a volume that has files and no marker for one whose user removed the marker.
func (s *server) whole() bool {
	marker, err := readWithin(s.workspace, filepath.Join(s.workspace, markerFile))
	if !errors.Is(err, fs.ErrNotExist) {
		return err == nil && string(marker) == s.marker
	}
	entries, _ := os.ReadDir(s.workspace) // what cannot be read is not whole
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return entry.Name() != "lost+found" && !strings.HasPrefix(entry.Name(), markerFile)
	})
}

func (s *server) mark(text string) error {
	guest := account{Owner: checkpoint.Owner{UID: os.Geteuid(), GID: os.Getegid()}}
	return guest.write(s.workspace, markerFile, []byte(text), 0o644)
}

// markIfNotWhole keeps a file that is written to a new volume from making it pass for a whole one.
func (s *server) markIfNotWhole() error {
	if s.whole() {
		return nil
	}
	return s.mark(notWhole)
}

// fill writes the workspace and marks it. It leaves a whole one alone unless told to overwrite.
func (s *server) fill(overwrite bool, write func() error) error {
	s.volume.Lock()
	defer s.volume.Unlock()
	if s.whole() && !overwrite {
		return nil
	}
	if err := s.mark(notWhole); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return s.mark(s.marker)
}

func (s *server) workspaceTree(exclude []string) checkpoint.Tree {
	return checkpoint.Tree{
		Dir: s.workspace, Cache: s.private("workspace"), Mapped: s.mappedFiles,
		MaxBytes: sandbox.MaxWorkspaceBytes, MaxFiles: sandbox.MaxWorkspaceFiles,
		Skip: func(path string, _ bool) bool {
			return path == markerFile || (path != "project" && excluded(exclude, path))
		},
	}
}

// excluded matches a path from the workspace and from the project folder, as people write both.
func excluded(patterns []string, path string) bool {
	inProject, _ := strings.CutPrefix(path, "project/")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = strings.Trim(strings.TrimPrefix(strings.TrimPrefix(pattern, "/workspace/"), "./"), "/")
		return doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(pattern, inProject)
	})
}

// makeProject makes the project folder anew if its user has removed it.
func (s *server) makeProject() {
	if _, err := os.Lstat(s.project()); errors.Is(err, fs.ErrNotExist) && (s.whole() || s.gate.status().Ready) {
		_ = s.account.mkdir(s.project(), 0o755) // then commands run in the workspace
	}
}

// diskFull reports whether the sandbox's user has no room left on either volume.
func (s *server) diskFull() bool {
	const leastRoom = 64 << 10
	return slices.ContainsFunc([]string{s.workspace, s.state}, func(volume string) bool {
		var disk unix.Statfs_t
		if unix.Statfs(volume, &disk) != nil || disk.Blocks == 0 {
			return false
		}
		free := disk.Bavail
		if s.account.UID == 0 { // root may use the reserve
			free = disk.Bfree
		}
		return free*uint64(disk.Bsize) < leastRoom
	})
}
