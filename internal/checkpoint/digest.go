package checkpoint

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
)

// chunking says how large files are divided. Chunks exist only in the cache, so no stored layer depends on it. It is
// a variable so that tests can have large files of a few hundred bytes.
var chunking = struct {
	// minFileSize is the size from which a file counts as large.
	minFileSize int64
	// minSize and maxSize bound a chunk of data. Past minSize, one byte in 2^cutBits ends it.
	minSize, maxSize int
	cutBits          uint
	// minHole is the shortest run of zeros that is a chunk of its own.
	minHole int
}{minFileSize: 1 << 20, minSize: 64 << 10, maxSize: 512 << 10, cutBits: 16, minHole: len(zeros)}

// zeros is never written to.
var zeros [64 << 10]byte

func isLarge(size int64) bool { return size >= chunking.minFileSize }

// chunk is a part of a large file. Where it ends depends on the content alone, so an insertion moves the chunks that
// follow and does not change them. The cache stores it with encoding/gob, which goes by the names of its fields.
type chunk struct {
	Size int64
	// Hash is zero for a run of zeros, whether or not the disk has a hole there.
	Hash xxh3.Uint128
}

func (c chunk) isHole() bool { return c.Hash == xxh3.Uint128{} }

// digest identifies a file's content. Only a large file has chunks.
type digest struct {
	hash   xxh3.Uint128
	chunks []chunk
}

// digestOfChunks hashes a large file by way of its chunks, so that a hole costs nothing.
func digestOfChunks(chunks []chunk) digest {
	var list []byte
	for _, c := range chunks {
		list = binary.AppendVarint(list, c.Size)
		list = binary.LittleEndian.AppendUint64(list, c.Hash.Hi)
		list = binary.LittleEndian.AppendUint64(list, c.Hash.Lo)
	}
	return digest{hash: xxh3.Hash128(list), chunks: chunks}
}

// digester makes a digest of what is written to it. How that is split into writes makes no difference.
type digester struct {
	size int64
	// start hashes the content for as long as it is not large.
	start xxh3.Hasher
	// chunker is fed only if the content is expected to become large.
	chunker     chunker
	expectLarge bool
}

// reset prepares for a file of at most size bytes.
func (d *digester) reset(size int64) {
	d.size = 0
	d.start.Reset()
	d.expectLarge = isLarge(size)
	if d.expectLarge {
		d.chunker = chunker{}
	}
}

func (d *digester) Write(p []byte) (int, error) {
	d.size += int64(len(p))
	if !isLarge(d.size) {
		_, _ = d.start.Write(p) // A hash takes every write.
	}
	if d.expectLarge {
		d.chunker.add(p)
	}
	return len(p), nil
}

func (d *digester) writeZeros(count int64) error {
	if !isLarge(d.size + count) {
		return fillWithZeros(d, count)
	}
	d.size += count
	d.chunker.pendingZeros += count
	return nil
}

// sum returns the digest of what was written so far. More may be written afterwards.
func (d *digester) sum() digest {
	if !isLarge(d.size) {
		return digest{hash: d.start.Sum128()}
	}
	finished := d.chunker
	finished.chunks = slices.Clone(finished.chunks)
	finished.flushZeros()
	finished.endChunk()
	return digestOfChunks(finished.chunks)
}

// gear has a random number for each byte, for the rolling hash of the same name that FastCDC uses.
var gear = func() (table [256]uint64) {
	for i := range table {
		table[i] = xxh3.Hash([]byte{byte(i)})
	}
	return table
}()

// chunker divides content into chunks. Unlike the libraries for that, it can be told of a hole without reading it.
type chunker struct {
	chunks []chunk
	// pendingZeros counts the zeros at the end of the content, which may yet turn out to be a hole.
	pendingZeros int64
	// These describe the chunk of data that has not ended yet.
	size    int
	hasher  xxh3.Hasher
	rolling uint64
}

func (c *chunker) add(p []byte) {
	// No hole fits inside a block of this size, so only the two ends of each need a look.
	for block := range slices.Chunk(p, chunking.minHole) {
		if isZero(block) {
			c.pendingZeros += int64(len(block))
			continue
		}
		fromData := bytes.TrimLeft(block, "\x00")
		data := bytes.TrimRight(fromData, "\x00")
		c.pendingZeros += int64(len(block) - len(fromData))
		c.flushZeros()
		c.addData(data)
		c.pendingZeros = int64(len(fromData) - len(data))
	}
}

// isZero takes a block that is no longer than [zeros].
func isZero(block []byte) bool { return bytes.Equal(block, zeros[:len(block)]) }

func (c *chunker) flushZeros() {
	if c.pendingZeros < int64(chunking.minHole) {
		c.addData(zeros[:c.pendingZeros])
	} else {
		c.endChunk()
		c.chunks = append(c.chunks, chunk{Size: c.pendingZeros})
	}
	c.pendingZeros = 0
}

func (c *chunker) addData(data []byte) {
	for len(data) > 0 {
		length, ends := c.findEnd(data)
		_, _ = c.hasher.Write(data[:length]) // A hash takes every write.
		c.size += length
		data = data[length:]
		if ends {
			c.endChunk()
		}
	}
}

// findEnd returns how much of data belongs to the current chunk, and whether the chunk ends with that.
func (c *chunker) findEnd(data []byte) (length int, ends bool) {
	room := chunking.maxSize - c.size
	data = data[:min(len(data), room)]
	threshold := uint64(1) << (64 - chunking.cutBits)
	rolling := c.rolling
	for i := max(chunking.minSize-c.size, 0); i < len(data); i++ {
		rolling = rolling<<1 + gear[data[i]]
		if rolling < threshold {
			return i + 1, true
		}
	}
	c.rolling = rolling
	return len(data), len(data) == room
}

func (c *chunker) endChunk() {
	if c.size == 0 {
		return
	}
	c.chunks = append(c.chunks, chunk{Size: int64(c.size), Hash: c.hasher.Sum128()})
	c.size = 0
	c.hasher.Reset()
	c.rolling = 0
}
