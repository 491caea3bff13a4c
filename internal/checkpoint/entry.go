package checkpoint

import (
	"archive/tar"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// These PAX records make an entry relative to the layers under it.
const (
	// paxDelete marks a path as deleted.
	paxDelete = "RESPAWN.delete"
	// paxAppend marks the content as the tail of a file. Its value is the size of the file without the tail.
	paxAppend = "RESPAWN.append"
	// paxPieces marks the content as a list of pieces, followed by the bytes of those that the layer holds.
	paxPieces = "RESPAWN.pieces"
	// paxSources marks the manifest, which lists the paths in the lower layers that pieces are taken from.
	paxSources = "RESPAWN.sources"
)

// notAppended is the offset of an entry that is whole, and needs nothing from the layers under it.
const notAppended = -1

// topPath is the path of the archived folder itself.
const topPath = "."

// comparePaths gives the order of the entries in a layer: [topPath] first, and the rest byte by byte.
func comparePaths(a, b string) int {
	switch {
	case a == b:
		return 0
	case a == topPath:
		return -1
	case b == topPath:
		return 1
	}
	return strings.Compare(a, b)
}

// kind is a tar type flag, or one of the two values below.
type kind = byte

const (
	// kindUnsupported is what a scan calls a socket, a pipe or a device. It is never stored.
	kindUnsupported kind = 0
	kindDeleted     kind = 0xff
)

// entry is the state of one path. The cache stores it with encoding/gob, which goes by the names of its fields.
type entry struct {
	Path     string
	Kind     kind
	Mode     uint32
	UID, GID int
	ModTime  int64 // in nanoseconds since 1970
	// Size and Hash are those of the whole file, even if a layer holds only its tail.
	Size int64
	Link string
	Hash xxh3.Uint128
	// Layout is nil unless the file is large, or stored in pieces.
	Layout *layout
	// installed says that the entry is one of an install's layer. The cache does not store it.
	installed bool
}

// layout is what later plans need to know of how a file is stored. The cache stores it as it does an entry.
type layout struct {
	Chunks []chunk
	Pieces int
	// Borrowed is how much of the file its layer does not hold, and Moved how much of that is from other paths.
	Borrowed, Moved int64
}

// indexed returns an entry as an index lists it. sources is the manifest of its layer.
func (e storedEntry) indexed(content digest, sources []string) entry {
	e.Hash = content.hash
	if content.chunks == nil && e.pieces == nil {
		return e.entry
	}
	e.Layout = &layout{Chunks: content.chunks, Pieces: len(e.pieces), Borrowed: max(e.offset, 0)}
	for _, p := range e.pieces {
		if p.origin != fromLayer {
			e.Layout.Borrowed += p.size
		}
		if p.hasSource() && sources[p.origin] != e.Path {
			e.Layout.Moved += p.size
		}
	}
	return e.entry
}

// dataSize is the size of a stored file without its holes.
func (e entry) dataSize() int64 {
	size := e.Size
	if e.Layout != nil {
		for _, part := range e.Layout.Chunks {
			if part.isHole() {
				size -= part.Size
			}
		}
	}
	return size
}

// deletionOf returns the entry which says that a path is gone.
func deletionOf(path string) entry { return entry{Path: path, Kind: kindDeleted} }

func (e entry) header() *tar.Header {
	header := &tar.Header{
		Format:   tar.FormatPAX,
		Typeflag: e.Kind,
		Name:     e.Path,
		Linkname: e.Link,
		Mode:     int64(e.Mode),
		Uid:      e.UID,
		Gid:      e.GID,
		ModTime:  time.Unix(0, e.ModTime),
	}
	switch e.Kind {
	case tar.TypeReg:
		header.Size = e.Size
	case kindDeleted:
		header.Typeflag = tar.TypeReg
		header.PAXRecords = map[string]string{paxDelete: "1"}
	}
	return header
}

// parseHeader returns an entry, and the offset in its file at which the content belongs, or [notAppended].
// It refuses a path, or the target of a hard link, that names something outside the archived folder.
func parseHeader(header *tar.Header) (e entry, offset int64, err error) {
	e = entry{
		Path:    strings.TrimSuffix(strings.TrimPrefix(header.Name, "./"), "/"),
		Kind:    header.Typeflag,
		Mode:    uint32(header.Mode & 0o7777),
		UID:     header.Uid,
		GID:     header.Gid,
		ModTime: header.ModTime.UnixNano(),
		Size:    header.Size,
		Link:    header.Linkname,
	}
	if header.Name == "./" {
		e.Path = topPath
	}
	if e.Kind == tar.TypeLink {
		e.Link = strings.TrimPrefix(e.Link, "./")
	}
	if !isLocalPath(e.Path) || (e.Kind == tar.TypeLink && !isLocalPath(e.Link)) {
		return entry{}, 0, fmt.Errorf("the archive names %q, which leads outside its folder", header.Name)
	}
	if header.PAXRecords[paxDelete] != "" {
		e = deletionOf(e.Path)
	}

	offsetText, appended := header.PAXRecords[paxAppend]
	if !appended {
		return e, notAppended, nil
	}
	offset, err = strconv.ParseInt(offsetText, 10, 64)
	if err != nil || offset < 0 || offset > math.MaxInt64-e.Size || e.Kind != tar.TypeReg {
		return entry{}, 0, fmt.Errorf("the archive has a bad offset for %q", header.Name)
	}
	e.Size += offset
	return e, offset, nil
}

// isLocalPath is [io/fs.ValidPath] for names that need not be UTF-8.
func isLocalPath(path string) bool {
	if path == topPath {
		return true
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." {
			return false
		}
	}
	return true
}
