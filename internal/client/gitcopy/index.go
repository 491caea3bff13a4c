package gitcopy

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/respawn/respawn/internal/git"
)

// These are from gitformat-index(5).
const (
	flagAssumeUnchanged = 0x8000
	flagExtended        = 0x4000
	stageShift          = 12
	maxNameLength       = 0xfff

	extendedSkipWorktree = 0x4000
	extendedIntentToAdd  = 0x2000

	timesAndInodeBytes = 24
	ownerAndSizeBytes  = 12
	entryAlignment     = 8
)

// copyIndex writes an index that any git can read, with none of the times and inodes of the user's disk. Git is not
// asked to, since it marks a path as intended to be added only beside the file itself.
func (c *copier) copyIndex(ctx context.Context) error {
	var err error
	c.index, err = c.source.Index(ctx)
	if err != nil {
		return err
	}
	added, err := c.addedPaths(ctx)
	if err != nil {
		return err
	}

	version := uint32(2)
	var entries []byte
	for _, entry := range c.index {
		var extended uint16
		if entry.SkipWorktree {
			extended |= extendedSkipWorktree
		}
		if entry.Stage == 0 && !added[entry.Path] {
			extended |= extendedIntentToAdd
		}
		if extended != 0 {
			version = 3 // It differs from version 2 only in having these flags.
		}
		encoded, err := encodeEntry(entry, extended)
		if err != nil {
			return err
		}
		entries = append(entries, encoded...)
	}
	index := binary.BigEndian.AppendUint32([]byte("DIRC"), version)
	index = binary.BigEndian.AppendUint32(index, uint32(len(c.index)))
	index = append(index, entries...)
	return c.write("index", string(append(index, c.checksum(index)...)))
}

// addedPaths returns the paths of the index, less those that git add --intent-to-add put there.
func (c *copier) addedPaths(ctx context.Context) (map[string]bool, error) {
	emptyTree := hex.EncodeToString(c.checksum([]byte("tree 0\x00")))
	paths, err := c.source.List(ctx, "-c", "index.sparse=false", "diff-index", "--cached", "--ita-invisible-in-index",
		"--ignore-submodules=none", "--name-only", "-z", emptyTree, "--")
	added := map[string]bool{}
	for _, path := range paths {
		added[path] = true
	}
	return added, err
}

func encodeEntry(entry git.IndexEntry, extended uint16) ([]byte, error) {
	mode, err := strconv.ParseUint(string(entry.Mode), 8, 32)
	if err != nil {
		return nil, err
	}
	id, err := hex.DecodeString(string(entry.ID))
	if err != nil {
		return nil, err
	}
	flags := uint16(entry.Stage<<stageShift | min(len(entry.Path), maxNameLength))
	if entry.AssumeUnchanged {
		flags |= flagAssumeUnchanged
	}
	if extended != 0 {
		flags |= flagExtended
	}

	encoded := binary.BigEndian.AppendUint32(make([]byte, timesAndInodeBytes), uint32(mode))
	encoded = slices.Concat(encoded, make([]byte, ownerAndSizeBytes), id)
	encoded = binary.BigEndian.AppendUint16(encoded, flags)
	if extended != 0 {
		encoded = binary.BigEndian.AppendUint16(encoded, extended)
	}
	encoded = append(encoded, entry.Path...)
	padding := make([]byte, entryAlignment-len(encoded)%entryAlignment)
	return append(encoded, padding...), nil
}

func (c *copier) checksum(data []byte) []byte {
	if c.objectFormat == sha256Format {
		sum := sha256.Sum256(data)
		return sum[:]
	}
	sum := sha1.Sum(data)
	return sum[:]
}
