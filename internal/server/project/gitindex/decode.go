package gitindex

import "bytes"

const (
	flagExtended     = 0x4000
	flagSkipWorktree = 0x4000 // among the extended flags

	// entryCost is about what an entry takes in memory, besides its name.
	entryCost = 48
)

// indexFile is one file of an index. A split index has two.
type indexFile struct {
	entries []Entry
	hasTree bool
	split   split
}

// decode does not check the sum at the end of the file, which git itself leaves out under index.skipHash.
func (r *Reader) decode(data []byte, idSize int) (indexFile, error) {
	c := &cursor{rest: data}
	signature := string(c.take(4))
	version := c.uint32()
	count := c.uint32()
	if signature != "DIRC" || version < 2 || version > 4 {
		return indexFile{}, errDamaged
	}

	var file indexFile
	previous := ""
	for range count {
		entry := decodeEntry(c, version, idSize, previous)
		if c.failed {
			return indexFile{}, errDamaged
		}
		r.Allowance -= entryCost + len(entry.Path)
		if r.Allowance < 0 {
			return indexFile{}, ErrTooLarge
		}
		file.entries = append(file.entries, entry)
		previous = entry.Path
	}

	for len(c.rest) > idSize && !c.failed {
		name := string(c.take(4))
		content := c.take(int(c.uint32()))
		switch name {
		case "TREE": // The root comes first: an empty name, and a count that is negative if it is invalid.
			file.hasTree = len(content) > 1 && !bytes.HasPrefix(content, []byte("\x00-"))
		case "link":
			file.split = decodeSplit(content, idSize)
		}
	}
	if c.failed || len(c.rest) != idSize {
		return indexFile{}, errDamaged
	}
	return file, nil
}

func decodeEntry(c *cursor, version uint32, idSize int, previousPath string) Entry {
	sizeBefore := len(c.rest)
	var entry Entry
	c.take(8) // ctime
	entry.seconds = c.uint32()
	entry.nanoseconds = c.uint32()
	c.take(8) // device and inode
	entry.Mode = c.uint32()
	c.take(8) // owner and group
	entry.size = c.uint32()
	c.take(idSize)
	if c.number(2)&flagExtended != 0 {
		entry.SkipWorktree = c.number(2)&flagSkipWorktree != 0
	}

	if version < 4 {
		entry.Path = c.text()
		length := sizeBefore - len(c.rest)
		c.take((8 - length%8) % 8)
		return entry
	}
	kept := len(previousPath) - c.varint()
	if kept < 0 {
		c.failed = true
		return Entry{}
	}
	entry.Path = previousPath[:kept] + c.text()
	return entry
}
