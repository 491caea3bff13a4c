package checkpoint

import "testing"

// UseTinyChunks makes files of a few hundred bytes count as large, until the end of a test that is not parallel.
func UseTinyChunks(t *testing.T) {
	usual := chunking
	t.Cleanup(func() { chunking = usual })
	chunking.minFileSize = 400
	chunking.minSize = 16
	chunking.maxSize = 128
	chunking.cutBits = 4
	chunking.minHole = 32
}

// LowerLimits gives a reader limits that a test can reach quickly.
func (r *Reader) LowerLimits(spooledBytes, shortReads int64) {
	r.limits.spooledBytes.left = spooledBytes
	r.limits.shortReads.left = shortReads
}
