package checkpoint

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
)

// storedEntry is an entry, with how its layer holds the content.
type storedEntry struct {
	entry
	// offset is where in the file the content belongs, or [notAppended].
	offset int64
	// pieces is nil unless the content is a list of them.
	pieces []piece
}

// layerParser reads the entries of one decompressed layer.
type layerParser struct {
	// archive reads the bytes that the layer holds of the last entry.
	archive *tar.Reader
	lists   *listLimits
	// contentBytes goes by the headers, since a tar can itself describe a sparse file of any size.
	contentBytes allowance
	// visitSource, if set, is called for each source in the manifest before the first entry is returned.
	visitSource func(path string) error
	sourceCount int
	started     bool
}

func newLayerParser(layer io.Reader, lists *listLimits) *layerParser {
	return &layerParser{
		archive:      tar.NewReader(layer),
		lists:        lists,
		contentBytes: allowance{left: maxLayerBytes, of: "content"},
	}
}

// next returns the next entry, or [io.EOF].
func (l *layerParser) next() (storedEntry, error) {
	header, err := l.archive.Next()
	if err != nil {
		return storedEntry{}, err
	}
	if err := l.contentBytes.spend(header.Size); err != nil {
		return storedEntry{}, err
	}
	isFirst := !l.started
	l.started = true
	if header.PAXRecords[paxSources] == "" {
		return l.parse(header)
	}
	if !isFirst {
		return storedEntry{}, errors.New("the layer has a manifest that is not at its start")
	}
	if err := readManifest(l.archive, l.addSource); err != nil {
		return storedEntry{}, err
	}
	return l.next()
}

func (l *layerParser) addSource(path string) error {
	if err := l.lists.sources.spend(1); err != nil {
		return err
	}
	l.sourceCount++
	if l.visitSource == nil {
		return nil
	}
	return l.visitSource(path)
}

func (l *layerParser) parse(header *tar.Header) (storedEntry, error) {
	e, offset, err := parseHeader(header)
	stored := storedEntry{entry: e, offset: offset}
	if err != nil || header.PAXRecords[paxPieces] == "" {
		return stored, err
	}
	if e.Kind != tar.TypeReg || offset != notAppended {
		return storedEntry{}, fmt.Errorf("%.200q has pieces, and is no whole file", e.Path)
	}
	stored.pieces, err = readPieces(l.archive, header.Size, l.sourceCount, &l.lists.pieces)
	if err != nil {
		return storedEntry{}, fmt.Errorf("%.200q: %w", e.Path, err)
	}
	stored.Size, _ = measurePieces(stored.pieces)
	return stored, nil
}

// layerCursor is how far a reader has come in one compressed layer.
type layerCursor struct {
	*layerParser
	decompressed io.Reader
	close        func()
	// entry is the last one that was read.
	entry storedEntry
	// consumed says that the reader has dealt with entry, and atEnd that the layer has no more.
	consumed, atEnd bool
}

func openLayer(layer io.Reader, lists *listLimits) (*layerCursor, error) {
	decoder, err := decompress(layer, 1)
	if err != nil {
		return nil, err
	}
	decompressed := &limitedReader{source: decoder, allowed: allowance{left: maxLayerBytes, of: "content"}}
	return &layerCursor{
		layerParser:  newLayerParser(decompressed, lists),
		decompressed: decompressed,
		close:        decoder.Close,
		consumed:     true,
	}, nil
}

func (c *layerCursor) advanceIfConsumed() error {
	if !c.consumed || c.atEnd {
		return nil
	}
	next, err := c.next()
	if errors.Is(err, io.EOF) {
		c.atEnd = true
		return verifyChecksum(c.decompressed)
	}
	if err != nil {
		return err
	}
	if c.entry.Path != "" && comparePaths(c.entry.Path, next.Path) >= 0 {
		return fmt.Errorf("%q is out of order in its layer", next.Path)
	}
	c.entry = next
	c.consumed = false
	return nil
}
