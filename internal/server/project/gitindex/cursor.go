package gitindex

import (
	"bytes"
	"encoding/binary"
)

// cursor takes fields from the front of some bytes. Once they run short it gives zeros, so one check of failed covers
// many fields.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) take(size int) []byte {
	if c.failed || size < 0 || size > len(c.rest) {
		c.failed = true
		return nil
	}
	field := c.rest[:size]
	c.rest = c.rest[size:]
	return field
}

// number takes a big-endian number of up to eight bytes.
func (c *cursor) number(size int) uint64 {
	var padded [8]byte
	copy(padded[8-size:], c.take(size))
	return binary.BigEndian.Uint64(padded[:])
}

func (c *cursor) uint32() uint32 { return uint32(c.number(4)) }

// text takes a string and the NUL that ends it.
func (c *cursor) text() string {
	text := c.take(bytes.IndexByte(c.rest, 0))
	c.take(1)
	return string(text)
}

// varint takes a number in the encoding that packs use for offsets.
func (c *cursor) varint() int {
	const more, maxBytes = 0x80, 4
	value := 0
	for range maxBytes {
		next := int(c.number(1))
		value += next &^ more
		if next&more == 0 {
			return value
		}
		value = (value + 1) << 7
	}
	c.failed = true
	return 0
}
