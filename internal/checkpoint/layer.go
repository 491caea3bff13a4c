// Package checkpoint is the archive format for workspaces and session blobs.
//
// A snapshot of a folder is a short stack of layers. A layer is a zstd-compressed PAX tar, sorted
// by path, of what differs from the layers under it: whole entries, the new tails of files that
// grew, and deletions. Layers never change, so snapshots share them.
package checkpoint

import (
	"archive/tar"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"
)

// MaxLayers bounds a snapshot, and so the number of objects that a restore reads.
const MaxLayers = 16

// Layer refers to one stored layer.
type Layer struct {
	ID     string `json:"id"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Snapshot is a stack of layers, lowest first.
type Snapshot []Layer

// Size is the stored size of all the layers.
func (s Snapshot) Size() (total int64) {
	for _, layer := range s {
		total += layer.Size
	}
	return total
}

// makeRoom returns how many layers of a full stack to keep; the next layer replaces the rest.
// Weighing the bytes written again by the square of the places freed folds many small layers
// often and large ones seldom.
func (s Snapshot) makeRoom() int {
	keep, cheapest := 0, 0.0
	for i := range len(s) - 1 {
		freed := float64(len(s) - i)
		if cost := float64(s[i:].Size()) / (freed * freed); i == 0 || cost < cheapest {
			keep, cheapest = i, cost
		}
	}
	return keep
}

// PAX records that make an entry relative to the layers under it.
const (
	paxDelete = "RESPAWN.delete"
	paxAppend = "RESPAWN.append" // the size of the file that the content is added to
)

// top is the path of the folder itself. It sorts before every other.
const top = "."

func comparePaths(a, b string) int {
	switch {
	case a == b:
		return 0
	case a == top:
		return -1
	case b == top:
		return 1
	}
	return strings.Compare(a, b)
}

// kind is a tar type flag, or deleted.
type kind = byte

const deleted kind = 0xff

// entry is the state of one path. Its fields are exported for encoding/gob.
type entry struct {
	Path     string
	Kind     kind
	Mode     uint32
	UID, GID int
	ModTime  int64
	Size     int64
	Link     string
	Hash     xxh3.Uint128
}

func (e entry) header() *tar.Header {
	header := &tar.Header{
		Format: tar.FormatPAX, Typeflag: e.Kind, Name: e.Path, Linkname: e.Link,
		Mode: int64(e.Mode), Uid: e.UID, Gid: e.GID, ModTime: time.Unix(0, e.ModTime),
	}
	switch e.Kind {
	case tar.TypeReg:
		header.Size = e.Size
	case deleted:
		header.Typeflag, header.PAXRecords = tar.TypeReg, map[string]string{paxDelete: "1"}
	}
	return header
}

// parseHeader returns an entry, and the offset in its file at which the content belongs: -1 for
// an entry that stands alone.
func parseHeader(header *tar.Header) (e entry, offset int64, err error) {
	e = entry{
		Path: strings.TrimSuffix(strings.TrimPrefix(header.Name, "./"), "/"), Kind: header.Typeflag,
		Mode: uint32(header.Mode & 0o7777), UID: header.Uid, GID: header.Gid,
		ModTime: header.ModTime.UnixNano(), Size: header.Size, Link: header.Linkname,
	}
	if header.Name == "./" {
		e.Path = top
	}
	if e.Kind == tar.TypeLink {
		e.Link = strings.TrimPrefix(e.Link, "./")
	}
	if !local(e.Path) || (e.Kind == tar.TypeLink && !local(e.Link)) {
		return e, 0, fmt.Errorf("the archive names %q, which leads outside its folder", header.Name)
	}
	if header.PAXRecords[paxDelete] != "" {
		e = entry{Path: e.Path, Kind: deleted}
	}
	text, appended := header.PAXRecords[paxAppend]
	if !appended {
		return e, -1, nil
	}
	if offset, err = strconv.ParseInt(text, 10, 64); err != nil || offset < 0 || e.Kind != tar.TypeReg {
		return e, 0, fmt.Errorf("the archive has a bad offset for %q", header.Name)
	}
	e.Size += offset
	return e, offset, nil
}

// local is fs.ValidPath for names that need not be UTF-8.
func local(path string) bool {
	return path == top || !slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return name == "" || name == "." || name == ".."
	})
}

// window bounds the memory that writing or reading a layer takes.
const window = 4 << 20

// compress spreads a large layer over cores, in jobs of four windows each.
func compress(w io.Writer, size int64) (*zstd.Encoder, error) {
	return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(window/4),
		zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), 4)), zstd.WithConcurrentBlocks(size > 4*window))
}

func decompress(r io.Reader, goroutines int) (*zstd.Decoder, error) {
	return zstd.NewReader(r, zstd.WithDecoderMaxWindow(window), zstd.WithDecoderConcurrency(goroutines))
}
