package checkpoint_test

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/sandbox"
)

// item is an entry of a crafted layer.
type item struct {
	header  tar.Header
	content string
}

func manifest(sources ...string) item {
	return item{with(file("."), "RESPAWN.sources", "1"), strings.Join(sources, "\x00") + "\x00"}
}

// These are the origins of pieces that have no source.
const literal, hole = -1, -2

// inPieces takes an origin, a size and an offset for each piece.
func inPieces(name string, numbers ...int64) item {
	list := binary.AppendVarint(nil, int64(len(numbers)/3))
	for _, number := range numbers {
		list = binary.AppendVarint(list, number)
	}
	return item{with(file(name), "RESPAWN.pieces", "1"), string(list)}
}

func (h *history) addCrafted(items ...item) checkpoint.Snapshot {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, item := range items {
		item.header.Size = int64(len(item.content))
		require.NoError(h.t, archive.WriteHeader(&item.header))
		_, err := io.WriteString(archive, item.content)
		require.NoError(h.t, err)
	}
	require.NoError(h.t, archive.Close())
	id := strconv.Itoa(len(h.layers))
	h.layers[id] = zstd.EncodeTo(nil, packed.Bytes())
	h.base = append(h.base, checkpoint.Layer{ID: id, Size: int64(len(h.layers[id])), Format: checkpoint.FormatPieces})
	return h.base
}

func TestCraftedPiecesAreRefusedAndReachNothingOutside(t *testing.T) {
	fromSource := inPieces("stolen", 0, 4, 0)
	for name, items := range map[string][]item{
		"a source that climbs":      {manifest("../outside/victim"), fromSource},
		"a source that is a link":   {manifest("to-file"), fromSource},
		"a source through a link":   {manifest("to-folder/victim"), fromSource},
		"a source that is the top":  {manifest("."), fromSource},
		"a source that is missing":  {manifest("absent"), fromSource},
		"a source in its own layer": {manifest("new"), {file("new"), "evil"}, fromSource},
		"a source that is itself":   {manifest("stolen"), fromSource},
		"a source with no end":      {manifest(strings.Repeat("long", 2000)), fromSource},
		"no manifest":               {fromSource},
		"a manifest that is late":   {{file("new"), "evil"}, manifest("plain"), fromSource},
		"a range past the end":      {manifest("plain"), inPieces("stolen", 0, 4, 1)},
		"a range before the start":  {manifest("plain"), inPieces("stolen", 0, 4, -1)},
		"a negative size":           {inPieces("stolen", hole, -4, 0)},
		"bytes that are not there":  {inPieces("stolen", literal, 4, 0)},
		"a hole beyond the limit":   {inPieces("stolen", hole, sandbox.MaxWorkspaceBytes, 0, hole, 1, 0)},
		"a list beyond the limit":   {{fromSource.header, string(binary.AppendVarint(nil, 1<<40))}},
		"a list that is cut short":  {manifest("plain"), {fromSource.header, fromSource.content[:2]}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t, t.TempDir())
			h.addCrafted(
				item{header: folder(".")},
				item{file("plain"), "mine"},
				item{header: link(tar.TypeSymlink, "to-file", "../outside/victim")},
				item{header: link(tar.TypeSymlink, "to-folder", "../outside")},
			)
			snapshot := h.addCrafted(items...)
			require.Error(t, checkpoint.Export(io.Discard, h.open, snapshot, "."))
			guarded(t, func(target, _ string) {
				require.NoError(t, os.Mkdir(target, 0o700))
				require.Error(t, checkpoint.Tree{Dir: target}.Restore(snapshot, h.stream(snapshot)))
				for name, content := range contents(t, target) {
					require.NotEqual(t, "safe", content, name)
					require.NotContains(t, name, ".respawn")
				}
			})
		})
	}
}

func TestAReaderStopsWhereAFewBytesStandForTooMany(t *testing.T) {
	const half = sandbox.MaxWorkspaceBytes/2 + 1
	tinyPieces := slices.Repeat([]int64{hole, 1, 0}, 600_000)
	for refusal, layers := range map[string][][]item{
		"more content than":    {{inPieces("a", hole, half, 0), inPieces("b", hole, half, 0)}},
		"more pieces of files": {{inPieces("a", tinyPieces...)}, {inPieces("b", tinyPieces...)}},
		"more sources":         {{manifest(slices.Repeat([]string{"a"}, 1<<20+1)...)}},
		"more content in its sources": {
			{{file("a"), noise(1, 2000)}},
			{manifest("a"), inPieces("read", 0, 1, 0)},
		},
		"more fragments": {
			{inPieces("a", tinyPieces[:3*200]...)},
			{manifest("a"), inPieces("read", 0, 200, 0)},
		},
	} {
		h := newHistory(t, t.TempDir())
		for _, items := range layers {
			h.addCrafted(items...)
		}
		open := func(snapshot checkpoint.Snapshot) (*checkpoint.Reader, func(), error) {
			reader, release, err := h.open(snapshot)
			reader.LowerLimits(1000, 100)
			return reader, release, err
		}
		require.ErrorContains(t, checkpoint.Export(io.Discard, open, h.base, "read"), refusal)
	}
}

func TestASessionLayerMayHaveNoPieces(t *testing.T) {
	h := newHistory(t, t.TempDir())
	layer := h.stream(h.addCrafted(inPieces("a", hole, 4, 0)))
	require.ErrorContains(t, checkpoint.Inspect(layer, 1<<20, func(*tar.Header) error { return nil }), "format 1")
}
