package gitindex

import (
	"encoding/hex"
	"strings"
)

// split is how an index differs from the shared index that has most of its entries.
type split struct {
	// sharedName is the name of that file, or empty if there is none.
	sharedName string
	// bitmaps says which shared entries are deleted, and then which are replaced.
	bitmaps []byte
}

func decodeSplit(content []byte, idSize int) split {
	c := &cursor{rest: content}
	id := hex.EncodeToString(c.take(idSize))
	if strings.Trim(id, "0") == "" {
		return split{}
	}
	return split{sharedName: "sharedindex." + id, bitmaps: c.rest}
}

// merge returns the entries of the whole index. Of its own, the replacements come first and have no names.
func (s split) merge(shared, own []Entry) ([]Entry, error) {
	if len(s.bitmaps) == 0 {
		return append(shared, own...), nil
	}
	c := &cursor{rest: s.bitmaps}
	deleted := decodeBitmap(c, len(shared))
	replaced := decodeBitmap(c, len(shared))
	if c.failed {
		return nil, errDamaged
	}
	var merged []Entry
	for i, entry := range shared {
		if replaced[i] {
			if len(own) == 0 {
				return nil, errDamaged
			}
			own[0].Path = entry.Path
			entry = own[0]
			own = own[1:]
		}
		if !deleted[i] {
			merged = append(merged, entry)
		}
	}
	return append(merged, own...), nil
}

// decodeBitmap returns the first bits of an EWAH bitmap. That is a list of 64-bit words, in which a marker stands for a
// run of words whose bits are all the same, and says how many plain words follow it.
func decodeBitmap(c *cursor, size int) []bool {
	c.take(4) // the number of bits
	words := &cursor{rest: c.take(8 * int(c.uint32()))}
	c.take(4) // the position of the last marker

	bits := make([]bool, 0, size)
	for len(words.rest) > 0 && !words.failed {
		marker := words.number(8)
		runBit := marker&1 != 0
		runWords := uint64(uint32(marker >> 1))
		plainWords := marker >> 33
		for range min(64*runWords, uint64(size-len(bits))) {
			bits = append(bits, runBit)
		}
		for ; plainWords > 0 && !words.failed; plainWords-- {
			word := words.number(8)
			for i := range min(64, size-len(bits)) {
				bits = append(bits, word>>i&1 != 0)
			}
		}
	}
	c.failed = c.failed || words.failed
	return bits[:size]
}
