package checkpoint

import (
	"archive/tar"
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/respawn/respawn/sandbox"
)

// This file has the encoding of what format 2 adds: the manifest of a layer, and the pieces of a file.

// These bound what reading a snapshot takes. A [Plan] stores files whole rather than exceed them.
const (
	// maxPieces is for all the layers of a snapshot together, and so is also the most sources that they can have.
	maxPieces = 1 << 20
	// maxSourceBytes is the most content that the layers under a manifest may hold.
	maxSourceBytes = sandbox.MaxWorkspaceBytes
	// maxSourcePath is the longest path that a manifest may list.
	maxSourcePath = 4 << 10
)

// origin says where the bytes of a piece are. From zero up, it is the number of a source in the layer's manifest.
type origin int64

const (
	// fromLayer bytes follow the list of pieces, in the entry's own content.
	fromLayer origin = -1
	fromHole  origin = -2
)

// piece is a part of a file's content.
type piece struct {
	origin origin
	size   int64
	// offset is where the bytes are in the source, for a piece that has one.
	offset int64
}

func (p piece) hasSource() bool { return p.origin >= 0 }

// appendPiece adds a piece to a list, as a part of the last one if it continues that.
func appendPiece(pieces []piece, next piece) []piece {
	if len(pieces) > 0 {
		last := &pieces[len(pieces)-1]
		if last.origin == next.origin && (!next.hasSource() || last.offset+last.size == next.offset) {
			last.size += next.size
			return pieces
		}
	}
	return append(pieces, next)
}

// measurePieces returns the size of a file, and how much of that its own layer holds.
func measurePieces(pieces []piece) (size, literal int64) {
	for _, p := range pieces {
		size += p.size
		if p.origin == fromLayer {
			literal += p.size
		}
	}
	return size, literal
}

// encodePieces writes signed varints: the number of pieces, and then the origin, size and offset of each.
func encodePieces(pieces []piece) []byte {
	encoded := binary.AppendVarint(nil, int64(len(pieces)))
	for _, p := range pieces {
		encoded = binary.AppendVarint(encoded, int64(p.origin))
		encoded = binary.AppendVarint(encoded, p.size)
		encoded = binary.AppendVarint(encoded, p.offset)
	}
	return encoded
}

var errBadPieces = errors.New("its list of pieces is not valid")

// readPieces reads the list at the start of an entry's content, and nothing after it. It refuses a list that does not
// fit the entry's size, or a manifest with sourceCount sources.
func readPieces(content io.Reader, contentSize int64, sourceCount int, allowed *allowance) ([]piece, error) {
	list := &varintReader{source: content}
	count := list.next(0, maxPieces)
	if err := allowed.spend(count); err != nil {
		return nil, err
	}
	pieces := make([]piece, 0, count)
	for range count {
		var p piece
		p.origin = origin(list.next(int64(fromHole), int64(sourceCount)-1))
		p.size = list.next(1, sandbox.MaxWorkspaceBytes)
		p.offset = list.next(0, sandbox.MaxWorkspaceBytes)
		pieces = append(pieces, p)
	}
	if list.err != nil {
		return nil, list.err
	}
	size, literal := measurePieces(pieces)
	if size > sandbox.MaxWorkspaceBytes || list.bytesRead+literal != contentSize {
		return nil, errBadPieces
	}
	return pieces, nil
}

// varintReader reads numbers without reading ahead. After its first error it returns only zeros.
type varintReader struct {
	source    io.Reader
	bytesRead int64
	buffer    [1]byte
	err       error
}

func (r *varintReader) ReadByte() (byte, error) {
	r.bytesRead++
	_, err := io.ReadFull(r.source, r.buffer[:])
	return r.buffer[0], err
}

func (r *varintReader) next(least, most int64) int64 {
	if r.err != nil {
		return 0
	}
	value, err := binary.ReadVarint(r)
	switch {
	case errors.Is(err, io.EOF):
		r.err = errBadPieces
	case err != nil:
		r.err = err
	case value < least || value > most:
		r.err = errBadPieces
	default:
		return value
	}
	return 0
}

// writeManifest writes the entry that starts a layer with sources. Its content is their paths, each ended by a NUL.
func writeManifest(archive *tar.Writer, sources []string) error {
	var content []byte
	for _, source := range sources {
		content = append(content, source...)
		content = append(content, 0)
	}
	header := entry{Path: topPath, Kind: tar.TypeReg, Size: int64(len(content))}.header()
	header.PAXRecords = map[string]string{paxSources: "1"}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}

// readManifest calls visit with the path of each source, in order.
func readManifest(content io.Reader, visit func(source string) error) error {
	paths := bufio.NewReaderSize(content, maxSourcePath+1)
	for {
		line, err := paths.ReadSlice(0)
		switch {
		case errors.Is(err, io.EOF) && len(line) == 0:
			return nil
		case errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull):
			return errors.New("the layer's manifest has a path with no end")
		case err != nil:
			return err
		}
		source := string(line[:len(line)-1])
		if !isLocalPath(source) {
			return fmt.Errorf("the layer's manifest names %.200q, which leads outside its folder", source)
		}
		if err := visit(source); err != nil {
			return err
		}
	}
}
