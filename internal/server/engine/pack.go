package engine

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"path"
	"slices"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// perFile is what the headers and padding of one entry may take in a layer.
const perFile = 4 << 10

// packed is a tree as the bucket has it now.
type packed struct {
	layers  checkpoint.Snapshot
	added   int64
	session guestapi.Session
	inexact bool
}

// pack stores what a guest says has changed in a tree since base. If files changed while they were
// read, a second layer makes the result one instant of the disk.
func pack(ctx context.Context, guest *guestapi.Client, box store.Box, tree guestapi.Tree, base checkpoint.Snapshot) (packed, error) {
	first, head, err := packLayer(ctx, guest, guestapi.Pack, box, tree, base)
	if err != nil || head.Empty || !head.CanSettle {
		return first, err
	}
	second, _, err := packLayer(ctx, guest, guestapi.Settle, box, tree, first.layers)
	second.added += first.added
	return second, err
}

func packLayer(
	ctx context.Context, guest *guestapi.Client, call guestapi.Stream[guestapi.PackInput],
	box store.Box, tree guestapi.Tree, base checkpoint.Snapshot,
) (result packed, head guestapi.Packed, err error) {
	ctx, moving := watchTransfer(ctx, guest, "stored")
	defer moving.Stop()
	id := records.NewID()
	stream, err := call.Open(ctx, guest, guestapi.PackInput{Tree: tree, Base: base, ID: id}, nil)
	if err != nil {
		return result, head, err
	}
	defer stream.Close()
	body := bufio.NewReader(io.TeeReader(stream, moving))
	if head, err = guestapi.ReadLine[guestapi.Packed](body, 4<<10); err != nil {
		return result, head, err
	}
	if head.Keep < 0 || head.Keep > len(base) || (!head.Empty && head.Keep >= checkpoint.MaxLayers) {
		return result, head, sandbox.CodeFailed.Errorf("the sandbox's guest described its files wrongly")
	}
	result = packed{layers: slices.Clone(base[:head.Keep]), session: head.Session, inexact: head.Inexact}
	if head.Empty {
		return result, head, nil
	}
	kind, content := store.Workspace, bounded(body, sandbox.MaxWorkspaceBytes+sandbox.MaxWorkspaceFiles*perFile)
	if tree.Conversation != "" {
		checked := allowlisted(body, tree.SessionFiles)
		defer checked.Close()
		kind, content = store.Sessions, checked
	}
	layer, err := box.SaveLayer(ctx, kind, id, content)
	result.layers, result.added = append(result.layers, layer), layer.Size
	return result, head, err
}

// allowlisted passes a layer on, and fails it if it holds anything but session files.
func allowlisted(layer io.Reader, sessionFiles []string) io.ReadCloser {
	const limit = sandbox.MaxSessionBytes + sandbox.MaxSessionFiles*perFile
	checked, w := io.Pipe()
	go func() {
		_ = w.CloseWithError(checkpoint.Inspect(io.TeeReader(bounded(layer, limit), w), limit, func(entry *tar.Header) error {
			isDir := entry.Typeflag == tar.TypeDir
			if (isDir || entry.Typeflag == tar.TypeReg) && path.Clean(entry.Name) == entry.Name && agents.Allows(sessionFiles, entry.Name, isDir) {
				return nil
			}
			return sandbox.CodeFailed.Errorf("the sandbox's guest sent %.100q, which is no session file", entry.Name)
		}))
	}()
	return checked
}

// bounded fails, where [io.LimitReader] would end, once r has given limit bytes.
func bounded(r io.Reader, limit int64) io.Reader {
	return &boundedReader{io.LimitedReader{R: r, N: limit}}
}

type boundedReader struct{ within io.LimitedReader }

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.within.N == 0 {
		return 0, sandbox.CodeFailed.Errorf("the sandbox's guest sent more than the limits allow")
	}
	return b.within.Read(p)
}

// unpack restores a snapshot. Its error has [store.ErrDamaged] if a layer is, and then whole says
// how many of the lowest are not.
func unpack(ctx context.Context, guest *guestapi.Client, box store.Box, kind store.Kind, in guestapi.UnpackInput) (whole int, err error) {
	reading, moving := watchTransfer(ctx, guest, "of "+sandbox.Size(in.Layers.Size()).String()+" restored")
	defer moving.Stop()
	layers := io.MultiReader(box.OpenLayers(reading, kind, in.Layers)...)
	if _, err = guestapi.Unpack.Send(reading, guest, in, io.TeeReader(layers, moving)); err == nil {
		return len(in.Layers), nil
	}
	// The guest may stumble over damage before the checksum shows it.
	if whole, damage := box.Verify(ctx, kind, in.Layers); errors.Is(damage, store.ErrDamaged) {
		return whole, damage
	}
	return len(in.Layers), err
}

// sound returns the lowest layers of a snapshot, as far up as they are whole.
func sound(ctx context.Context, box store.Box, kind store.Kind, snapshot checkpoint.Snapshot) (checkpoint.Snapshot, error) {
	whole, err := box.Verify(ctx, kind, snapshot)
	if errors.Is(err, store.ErrDamaged) {
		err = nil
	}
	return snapshot[:whole], err
}
