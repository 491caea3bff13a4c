package guest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// markerFile is written last, so a volume that Docker made anew, or that a killed restore left
// half full, does not have it.
const markerFile = ".respawn-volume"

func (s *server) whole() bool {
	marker, err := readWithin(s.workspace, filepath.Join(s.workspace, markerFile))
	return err == nil && string(marker) == s.marker
}

func (s *server) mark() error {
	guest := account{Owner: checkpoint.Owner{UID: os.Geteuid(), GID: os.Getegid()}}
	return guest.write(s.workspace, markerFile, []byte(s.marker), 0o644)
}

// fill writes the workspace and marks it. It leaves a whole one alone unless told to overwrite.
func (s *server) fill(overwrite bool, write func() error) error {
	s.volume.Lock()
	defer s.volume.Unlock()
	if s.whole() && !overwrite {
		return nil
	}
	if err := os.Remove(filepath.Join(s.workspace, markerFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	return s.mark()
}

func (s *server) workspaceTree(exclude []string) checkpoint.Tree {
	return checkpoint.Tree{
		Dir: s.workspace, Cache: s.private("workspace"),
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

// shrinkAfter is how long after packing or unpacking the guest gives its memory back. Sooner, it
// would compete with the rest of the operation.
const shrinkAfter = 2 * time.Second

func (s *server) pack(_ context.Context, in guestapi.PackInput, _ io.Reader, output io.Writer) error {
	if in.Tree.Conversation != "" {
		return s.conversation(in.Tree.Conversation).pack(in, output)
	}
	s.volume.Lock()
	defer s.volume.Unlock()
	if !s.whole() && !s.gate.status().Ready {
		return sandbox.CodeNotFound.Errorf("the workspace volume is not whole")
	}
	defer s.shrink.Reset(shrinkAfter)
	err := writeLayer(s.workspaceTree(in.Tree.Exclude), in, guestapi.Packed{}, output)
	if sandbox.CodeOf(err) != "" {
		return sandbox.CodeFailed.Errorf("the workspace cannot be checkpointed: %v; remove files, or list them in checkpoint.exclude", err)
	}
	return err
}

func writeLayer(tree checkpoint.Tree, in guestapi.PackInput, packed guestapi.Packed, output io.Writer) error {
	plan, err := tree.Plan(in.Base)
	if err != nil {
		return err
	}
	defer plan.Close()
	packed.Keep, packed.Empty = plan.Keep, plan.Empty()
	if err := json.NewEncoder(output).Encode(packed); err != nil || packed.Empty {
		return err
	}
	buffered := bufio.NewWriterSize(output, 256<<10)
	if err := plan.Write(buffered, filepath.Base(in.ID)); err != nil {
		return err
	}
	return buffered.Flush()
}

func (s *server) unpack(_ context.Context, in guestapi.UnpackInput, layers io.Reader) (guestapi.None, error) {
	if in.Tree.Conversation != "" {
		return guestapi.None{}, s.conversation(in.Tree.Conversation).unpack(in, layers)
	}
	defer s.shrink.Reset(shrinkAfter)
	return guestapi.None{}, s.fill(in.Overwrite, func() error {
		return s.workspaceTree(in.Tree.Exclude).Restore(in.Layers, layers)
	})
}
