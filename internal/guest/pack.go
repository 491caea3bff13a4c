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
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// freeMemoryAfter is how long after packing or unpacking the guest gives its memory back. Sooner, it
// would compete with the rest of the operation.
const freeMemoryAfter = 2 * time.Second

// withProgress returns a tree whose work shows in the guest's status, and ends when ctx does.
func (s *server) withProgress(ctx context.Context, tree checkpoint.Tree) checkpoint.Tree {
	tree.Progress = func() error {
		s.progress.Add(1)
		return ctx.Err()
	}
	return tree
}

func (s *server) pack(ctx context.Context, in guestapi.PackInput, _ io.Reader, output io.Writer) error {
	if in.Tree.Conversation != "" {
		return s.conversation(in.Tree.Conversation).packSession(ctx, in, output)
	}
	return s.packWorkspace(ctx, in, output)
}

func (s *server) packWorkspace(ctx context.Context, in guestapi.PackInput, output io.Writer) error {
	s.workspaceMu.Lock()
	defer s.workspaceMu.Unlock()
	if !s.workspaceIsWhole() && !s.gate.status().Ready {
		return sandbox.CodeNotFound.Errorf("the workspace volume is not whole")
	}
	defer s.freeMemory.Reset(freeMemoryAfter)
	tree := s.withProgress(ctx, s.workspaceTree(in.Tree.Exclude))
	plan, err := writeLayer(tree, in, guestapi.Packed{CanSettle: true}, output)
	if sandbox.CodeOf(err) != "" {
		return sandbox.CodeFailed.Errorf(
			"the workspace cannot be checkpointed: %v; remove files, or list them in checkpoint.exclude", err)
	}
	s.needsSettle = err != nil || plan.Disturbed() || plan.StoredMapped()
	return err
}

// writeLayer completes the header and sends it as a line, and then the layer if there is one. It
// returns the plan that it has carried out.
func writeLayer(
	tree checkpoint.Tree, in guestapi.PackInput, header guestapi.Packed, output io.Writer,
) (*checkpoint.Plan, error) {
	if in.Tree.Conversation == "" {
		tree.Format = in.Format
	}
	plan, err := tree.Plan(in.Base)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	header.Keep = plan.Keep
	header.Empty = plan.Empty()
	header.Format = plan.Format()
	if err := json.NewEncoder(output).Encode(header); err != nil {
		return nil, err
	}
	if header.Empty {
		return plan, nil
	}
	buffered := bufio.NewWriterSize(output, streamBufferSize)
	if err := plan.Write(buffered, filepath.Base(in.ID)); err != nil {
		return nil, err
	}
	return plan, buffered.Flush()
}

// settle sends a layer that makes the last pack one instant of the disk, or says that it cannot.
func (s *server) settle(ctx context.Context, in guestapi.PackInput, _ io.Reader, output io.Writer) error {
	s.workspaceMu.Lock()
	defer s.workspaceMu.Unlock()
	if !s.needsSettle {
		return json.NewEncoder(output).Encode(guestapi.Packed{Keep: len(in.Base), Empty: true})
	}
	defer s.freeMemory.Reset(freeMemoryAfter)
	inexact := guestapi.Packed{Keep: len(in.Base), Empty: true, Inexact: true}
	spool, err := os.CreateTemp(s.privatePath(), "layer")
	if err != nil {
		return json.NewEncoder(output).Encode(inexact)
	}
	defer spool.Close()
	_ = os.Remove(spool.Name()) // it is read through its descriptor
	if !s.packWhileStopped(ctx, in, spool) {
		return json.NewEncoder(output).Encode(inexact)
	}
	_, err = io.Copy(output, io.NewSectionReader(spool, 0, math.MaxInt64))
	return err
}

// maxHold is how long a checkpoint may keep the sandbox's processes from running.
const maxHold = 2 * time.Second

// packWhileStopped packs to the local disk while every other process is stopped, and reports
// whether that succeeded.
func (s *server) packWhileStopped(ctx context.Context, in guestapi.PackInput, spool *os.File) bool {
	ctx, cancel := context.WithTimeout(ctx, maxHold)
	defer cancel()
	s.holdingProcesses.Store(true)
	defer s.holdingProcesses.Store(false)
	release := procs.Hold(s.otherProcesses)
	defer release()
	context.AfterFunc(ctx, release)

	tree := s.withProgress(ctx, s.workspaceTree(in.Tree.Exclude))
	// A process ends the write that it is in before it stops, so the first pass may be disturbed too.
	for {
		if err := pace.Sleep(ctx, 2*checkpoint.ClockTick); err != nil {
			return false
		}
		if err := spool.Truncate(0); err != nil {
			return false
		}
		plan, err := writeLayer(tree, in, guestapi.Packed{}, io.NewOffsetWriter(spool, 0))
		if err != nil {
			return false
		}
		if !plan.Disturbed() {
			return ctx.Err() == nil // once ctx has ended, the processes are running again
		}
	}
}

// mappedFiles returns the inodes of the files that the sandbox's processes have mapped for writing.
func (s *server) mappedFiles() map[uint64]bool {
	inodes := map[uint64]bool{}
	unreadable := addMappedFiles(inodes, s.otherProcesses())
	s.account.asUser(func() { unreadable = addMappedFiles(inodes, unreadable) })
	if len(unreadable) > 0 {
		writeBack(s.workspaceDir)
	}
	return inodes
}

// addMappedFiles returns the processes whose mappings it was not allowed to read.
func addMappedFiles(inodes map[uint64]bool, pids []int) (unreadable []int) {
	for _, pid := range pids {
		if err := procs.AddMapped(inodes, pid); errors.Is(err, fs.ErrPermission) {
			unreadable = append(unreadable, pid)
		}
	}
	return unreadable
}
