package checkpoint

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"os"
	"sort"

	"github.com/zeebo/xxh3"
)

// spool gives a [Reader] the content of sources, which lie anywhere in the lower layers. It reads each layer at most
// once, from the top down and only as far down as it is asked, and copies what the sources hold to a temporary file.
type spool struct {
	reopen func(layer int) (io.Reader, error)
	limits *readLimits
	lists  *listLimits
	layers []spooledLayer
	// lowestRead is the number of the lowest layer that has been read.
	lowestRead int
	// wanted has the paths that the layers which have been read need from those which have not.
	wanted map[pathKey]bool

	file   *os.File
	writer *bufio.Writer
	size   int64
}

// pathKey stands for a path, and takes the same memory however long that is.
type pathKey = xxh3.Uint128

type spooledLayer struct {
	hasManifest bool
	// sources has the manifest, and then the paths of the tails among files.
	sources []pathKey
	// files has the entries that higher layers need. One that is not a regular file has no pieces.
	files map[pathKey][]placedPiece
}

// placedPiece is a piece of a source. If its origin is [fromLayer], its offset is one in the temporary file.
type placedPiece struct {
	piece
	// end is where in the source the piece ends.
	end int64
}

var errMissingSource = errors.New("the checkpoint refers to content that its lower layers lack")

// newSpool takes cursors that have passed their layers' manifests.
func newSpool(cursors []*layerCursor, reopen func(int) (io.Reader, error), limits *readLimits) (*spool, error) {
	file, err := os.CreateTemp("", "respawn-sources-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // It is used through its descriptor, and so cannot be left behind.
	s := &spool{
		reopen:     reopen,
		limits:     limits,
		lists:      newListLimits(),
		lowestRead: len(cursors),
		wanted:     map[pathKey]bool{},
		file:       file,
		writer:     bufio.NewWriterSize(file, copyBufferSize),
	}
	for _, cursor := range cursors {
		s.layers = append(s.layers, spooledLayer{hasManifest: cursor.sourceCount > 0})
	}
	return s, nil
}

func (s *spool) close() {
	_ = s.file.Close() // Nothing in it is needed any more.
}

// read fills the start of p from one of a layer's sources, as far as the end of a piece.
func (s *spool) read(p []byte, layer int, source origin, offset int64) (int, error) {
	pieces, holder, err := s.find(layer, source)
	if err != nil {
		return 0, err
	}
	at := sort.Search(len(pieces), func(i int) bool { return pieces[i].end > offset })
	if at == len(pieces) {
		return 0, errMissingSource
	}
	found := pieces[at]
	remaining := found.end - offset
	p = p[:min(int64(len(p)), remaining)]
	offset = found.offset + found.size - remaining
	switch found.origin {
	case fromHole:
		clear(p)
		return len(p), nil
	case fromLayer:
		return s.file.ReadAt(p, offset)
	default:
		return s.read(p, holder, found.origin, offset)
	}
}

// find returns the pieces of one of a layer's sources, and the lower layer that has them.
func (s *spool) find(layer int, source origin) (pieces []placedPiece, holder int, err error) {
	if err := s.readDownTo(layer); err != nil {
		return nil, 0, err
	}
	sources := s.layers[layer].sources
	if int(source) >= len(sources) {
		return nil, 0, errMissingSource
	}
	for holder := layer - 1; holder >= 0; holder-- {
		if err := s.readDownTo(holder); err != nil {
			return nil, 0, err
		}
		if pieces, found := s.layers[holder].files[sources[source]]; found {
			return pieces, holder, nil
		}
	}
	return nil, 0, errMissingSource
}

func (s *spool) readDownTo(layer int) error {
	for s.lowestRead > layer {
		if err := s.readLayer(s.lowestRead - 1); err != nil {
			return err
		}
		s.lowestRead--
	}
	return nil
}

// readLayer takes the wanted files from a layer, and then wants the layer's own sources.
func (s *spool) readLayer(number int) error {
	layer := &s.layers[number]
	onlyManifest := len(s.wanted) == 0
	if onlyManifest && !layer.hasManifest {
		return nil
	}
	compressed, err := s.reopen(number)
	if err != nil {
		return err
	}
	cursor, err := openLayer(compressed, s.lists)
	if err != nil {
		return err
	}
	defer cursor.close()
	layer.files = map[pathKey][]placedPiece{}
	cursor.visitSource = func(path string) error {
		layer.sources = append(layer.sources, xxh3.HashString128(path))
		return nil
	}
	for {
		if err := cursor.advanceIfConsumed(); err != nil {
			return err
		}
		if cursor.atEnd || onlyManifest {
			break
		}
		cursor.consumed = true
		if err := s.takeIfWanted(layer, cursor.entry, cursor.archive); err != nil {
			return err
		}
	}
	for _, source := range layer.sources {
		s.wanted[source] = true
	}
	return s.writer.Flush()
}

func (s *spool) takeIfWanted(layer *spooledLayer, e storedEntry, content io.Reader) error {
	key := xxh3.HashString128(e.Path)
	if !s.wanted[key] {
		return nil
	}
	delete(s.wanted, key)
	pieces := e.pieces
	switch {
	case e.Kind != tar.TypeReg:
		pieces = nil
	case e.offset != notAppended:
		// A tail makes its own path a source, which no manifest has counted.
		if err := s.lists.tails.spend(1); err != nil {
			return err
		}
		start := piece{origin: origin(len(layer.sources)), size: e.offset}
		layer.sources = append(layer.sources, key)
		pieces = []piece{start, {origin: fromLayer, size: e.Size - e.offset}}
	case pieces == nil:
		pieces = []piece{{origin: fromLayer, size: e.Size}}
	}

	_, literal := measurePieces(pieces)
	if err := s.limits.spooledBytes.spend(literal); err != nil {
		return err
	}
	layer.files[key] = s.place(pieces)
	// Hiding ReadFrom makes small files share the writer's buffer.
	_, err := io.CopyN(struct{ io.Writer }{s.writer}, content, literal)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// place gives pieces their places in their file, and those with bytes of their own the next ones in the spool.
func (s *spool) place(pieces []piece) []placedPiece {
	placed := make([]placedPiece, len(pieces))
	var end int64
	for i, p := range pieces {
		if p.origin == fromLayer {
			p.offset = s.size
			s.size += p.size
		}
		end += p.size
		placed[i] = placedPiece{piece: p, end: end}
	}
	return placed
}
