package engine

import (
	"archive/tar"
	"bufio"
	"context"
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

// A guest runs beside the agent, so nothing that it sends is trusted. These bound what it may send.
const (
	// entryOverhead is what the headers and padding of one entry may take in a layer.
	entryOverhead = 4 << 10

	maxWorkspaceLayer = sandbox.MaxWorkspaceBytes + sandbox.MaxWorkspaceFiles*entryOverhead
	maxSessionLayer   = sandbox.MaxSessionBytes + sandbox.MaxSessionFiles*entryOverhead
	// maxPackHeader is the longest line that may come before a layer.
	maxPackHeader = 4 << 10
)

// packResult is a tree of files as the bucket has it now.
type packResult struct {
	layers checkpoint.Snapshot
	// addedBytes is the size of the layers that are new.
	addedBytes int64
	// session says which session a tree of session files holds. For sessionIsAhead, see [guestapi.Packed].
	session        guestapi.Session
	sessionIsAhead bool
	// inexact says that files kept changing, so the layers are not one instant of the disk.
	inexact bool
	// canSettle says that a layer was added, and that the guest can follow it with [guestapi.Settle].
	canSettle bool
}

// pack stores what a guest says has changed in a tree since base. If files changed while they were
// read, a second layer makes the result one instant of the disk.
func pack(
	ctx context.Context, guest *guestapi.Client, box store.Box, tree guestapi.Tree, base checkpoint.Snapshot,
) (packResult, error) {
	in := guestapi.PackInput{Tree: tree, Base: base}
	if tree.Conversation == "" {
		in.Format = checkpoint.NewestFormat
	}
	first, err := packLayer(ctx, guest, guestapi.Pack, box, in)
	if err != nil || !first.canSettle {
		return first, err
	}
	in.Base = first.layers
	second, err := packLayer(ctx, guest, guestapi.Settle, box, in)
	second.addedBytes += first.addedBytes
	return second, err
}

// packLayer makes one call to the guest, and stores the layer that it sends, if it sends one, under a new id.
func packLayer(
	ctx context.Context, guest *guestapi.Client, call guestapi.Stream[guestapi.PackInput],
	box store.Box, in guestapi.PackInput,
) (packResult, error) {
	ctx, progress := watchTransfer(ctx, guest, "stored")
	defer progress.Stop()
	in.ID = records.NewID()
	stream, err := call.Open(ctx, guest, in, nil)
	if err != nil {
		return packResult{}, err
	}
	defer stream.Close()
	body := bufio.NewReader(io.TeeReader(stream, progress))

	header, err := readPackHeader(body, in)
	if err != nil {
		return packResult{}, err
	}
	result := packResult{
		layers:         slices.Clone(in.Base[:header.Keep]),
		session:        header.Session,
		sessionIsAhead: header.Ahead,
		inexact:        header.Inexact,
	}
	if header.Empty {
		return result, nil
	}
	layer, err := saveLayer(ctx, box, in.Tree, in.ID, body)
	layer.Format = header.Format
	result.layers = append(result.layers, layer)
	result.addedBytes = layer.Size
	result.canSettle = header.CanSettle
	return result, err
}

func readPackHeader(body *bufio.Reader, in guestapi.PackInput) (guestapi.Packed, error) {
	header, err := guestapi.ReadLine[guestapi.Packed](body, maxPackHeader)
	if err != nil {
		return header, err
	}
	keepsUnknownLayers := header.Keep < 0 || header.Keep > len(in.Base)
	addsTooManyLayers := !header.Empty && header.Keep >= checkpoint.MaxLayers
	hasWrongFormat := header.Format != checkpoint.FormatPlain && header.Format != in.Format
	if keepsUnknownLayers || addsTooManyLayers || hasWrongFormat {
		return header, sandbox.CodeFailed.Errorf("the sandbox's guest described its files wrongly")
	}
	return header, nil
}

// saveLayer stores a guest's layer, within the limits for its kind of tree.
func saveLayer(
	ctx context.Context, box store.Box, tree guestapi.Tree, layerID string, content io.Reader,
) (checkpoint.Layer, error) {
	if tree.Conversation == "" {
		return box.SaveLayer(ctx, store.Workspace, layerID, failAfter(content, maxWorkspaceLayer))
	}
	checked := onlySessionFiles(content, tree.SessionFiles)
	defer checked.Close()
	return box.SaveLayer(ctx, store.Sessions, layerID, checked)
}

// onlySessionFiles passes a layer on, and fails the read if it holds anything but session files. That
// keeps an agent's login, which lies beside them, out of the bucket.
func onlySessionFiles(layer io.Reader, sessionFiles []string) io.ReadCloser {
	checkEntry := func(entry *tar.Header) error {
		isDir := entry.Typeflag == tar.TypeDir
		isFileOrDir := isDir || entry.Typeflag == tar.TypeReg
		if isFileOrDir && path.Clean(entry.Name) == entry.Name && agents.IsSessionPath(sessionFiles, entry.Name, isDir) {
			return nil
		}
		return sandbox.CodeFailed.Errorf("the sandbox's guest sent %.100q, which is no session file", entry.Name)
	}
	reader, writer := io.Pipe()
	go func() {
		passedOn := io.TeeReader(failAfter(layer, maxSessionLayer), writer)
		err := checkpoint.Inspect(passedOn, maxSessionLayer, checkEntry)
		_ = writer.CloseWithError(err)
	}()
	return reader
}
