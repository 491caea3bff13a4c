package guest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// shrinkAfter is how long after packing or unpacking the guest gives its memory back. Sooner, it
// would compete with the rest of the operation.
const shrinkAfter = 2 * time.Second

// working returns a tree whose work counts as progress, and ends when its caller has left.
func (s *server) working(ctx context.Context, tree checkpoint.Tree) checkpoint.Tree {
	tree.Progress = func() error {
		s.work.Add(1)
		return ctx.Err()
	}
	return tree
}

func (s *server) pack(ctx context.Context, in guestapi.PackInput, _ io.Reader, output io.Writer) error {
	if in.Tree.Conversation != "" {
		return s.conversation(in.Tree.Conversation).pack(ctx, in, output)
	}
	s.volume.Lock()
	defer s.volume.Unlock()
	if !s.whole() && !s.gate.status().Ready {
		return sandbox.CodeNotFound.Errorf("the workspace volume is not whole")
	}
	defer s.shrink.Reset(shrinkAfter)
	tree := s.working(ctx, s.workspaceTree(in.Tree.Exclude))
	plan, err := writeLayer(tree, in, guestapi.Packed{CanSettle: true}, output)
	if sandbox.CodeOf(err) != "" {
		return sandbox.CodeFailed.Errorf("the workspace cannot be checkpointed: %v; remove files, or list them in checkpoint.exclude", err)
	}
	s.unsettled = err != nil || plan.Disturbed() || plan.StoredMapped()
	return err
}

// writeLayer sends a Packed line and the layer, and returns the plan that it has carried out.
func writeLayer(tree checkpoint.Tree, in guestapi.PackInput, packed guestapi.Packed, output io.Writer) (*checkpoint.Plan, error) {
	plan, err := tree.Plan(in.Base)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	packed.Keep, packed.Empty = plan.Keep, plan.Empty()
	if err := json.NewEncoder(output).Encode(packed); err != nil || packed.Empty {
		return plan, err
	}
	buffered := bufio.NewWriterSize(output, 256<<10)
	if err := plan.Write(buffered, filepath.Base(in.ID)); err != nil {
		return nil, err
	}
	return plan, buffered.Flush()
}

// settle sends what makes the last pack one instant of the disk, or says that this cannot be had.
func (s *server) settle(ctx context.Context, in guestapi.PackInput, _ io.Reader, output io.Writer) error {
	s.volume.Lock()
	defer s.volume.Unlock()
	unchanged := guestapi.Packed{Keep: len(in.Base), Empty: true}
	if !s.unsettled {
		return json.NewEncoder(output).Encode(unchanged)
	}
	defer s.shrink.Reset(shrinkAfter)
	spool, err := os.CreateTemp(s.private(), "layer")
	if err == nil {
		defer spool.Close()
		_ = os.Remove(spool.Name()) // it is read through its descriptor
	}
	if err != nil || !s.packStill(ctx, in, spool) {
		unchanged.Inexact = true
		return json.NewEncoder(output).Encode(unchanged)
	}
	_, err = io.Copy(output, io.NewSectionReader(spool, 0, math.MaxInt64))
	return err
}

// maxHold is how long a checkpoint may keep the sandbox's processes from running.
const maxHold = 2 * time.Second

// packStill packs to the local disk while every other process is stopped, and reports whether that succeeded.
func (s *server) packStill(ctx context.Context, in guestapi.PackInput, spool *os.File) bool {
	ctx, cancel := context.WithTimeout(ctx, maxHold)
	defer cancel()
	s.holding.Store(true)
	defer s.holding.Store(false)
	release := procs.Hold(s.otherProcesses)
	defer release()
	context.AfterFunc(ctx, release)
	tree := s.working(ctx, s.workspaceTree(in.Tree.Exclude))
	// A process ends the write that it is in before it stops, so the first pass may be disturbed too.
	for pace.Sleep(ctx, 2*checkpoint.ClockTick) == nil && spool.Truncate(0) == nil {
		plan, err := writeLayer(tree, in, guestapi.Packed{}, io.NewOffsetWriter(spool, 0))
		if err != nil || !plan.Disturbed() {
			return err == nil && ctx.Err() == nil
		}
	}
	return false
}

// mappedFiles returns the inodes of the files that the sandbox's processes have mapped for writing.
func (s *server) mappedFiles() map[uint64]bool {
	inodes, hidden := map[uint64]bool{}, s.otherProcesses()
	look := func() {
		hidden = slices.DeleteFunc(hidden, func(pid int) bool {
			return !errors.Is(procs.AddMapped(inodes, pid), fs.ErrPermission)
		})
	}
	look()
	s.account.asUser(look)
	if len(hidden) > 0 {
		writeBack(s.workspace)
	}
	return inodes
}

func (s *server) unpack(ctx context.Context, in guestapi.UnpackInput, layers io.Reader) (guestapi.None, error) {
	if in.Tree.Conversation != "" {
		return guestapi.None{}, s.conversation(in.Tree.Conversation).unpack(ctx, in, layers)
	}
	defer s.shrink.Reset(shrinkAfter)
	return guestapi.None{}, s.fill(in.Overwrite, func() error {
		return s.working(ctx, s.workspaceTree(in.Tree.Exclude)).Restore(in.Layers, layers)
	})
}
