package checkpoint

import (
	"io"

	"github.com/respawn/respawn/sandbox"
)

// allowance is how much of something one pass over a snapshot may take.
type allowance struct {
	left int64
	// of says what is counted, for the error.
	of string
}

func (a *allowance) spend(amount int64) error {
	if amount > a.left {
		return sandbox.CodeFailed.Errorf("the checkpoint has more %s than a workspace can have", a.of)
	}
	a.left -= amount
	return nil
}

// maxLayerBytes bounds a layer once it is decompressed. It leaves room for headers, and for files that grew after the
// scan that measured them.
const maxLayerBytes = 2 * sandbox.MaxWorkspaceBytes

// listLimits bound the memory that the lists in a snapshot's layers take.
type listLimits struct{ pieces, sources, tails allowance }

func newListLimits() *listLimits {
	return &listLimits{
		pieces:  allowance{left: maxPieces, of: "pieces of files"},
		sources: allowance{left: maxPieces, of: "sources"},
		tails:   allowance{left: maxPieces, of: "tails of sources"},
	}
}

// readLimits bound the disk and the time that a [Reader] takes, since a few bytes of a layer can stand for many.
type readLimits struct {
	// borrowedBytes counts the content that comes from holes and sources.
	borrowedBytes allowance
	// spooledBytes counts the size of the temporary file.
	spooledBytes allowance
	// shortReads counts the reads of a source that a piece's end cuts short. Tiny pieces that are used over and over
	// would otherwise take a system call for each byte.
	shortReads allowance
}

func newReadLimits() *readLimits {
	return &readLimits{
		borrowedBytes: allowance{left: sandbox.MaxWorkspaceBytes, of: "content"},
		spooledBytes:  allowance{left: maxSourceBytes, of: "content in its sources"},
		shortReads:    allowance{left: MaxLayers * maxPieces, of: "fragments of files"},
	}
}

// limitedReader fails once it has read more than it is allowed.
type limitedReader struct {
	source  io.Reader
	allowed allowance
}

func (r *limitedReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if err := r.allowed.spend(int64(n)); err != nil {
		return 0, err
	}
	return n, err
}
