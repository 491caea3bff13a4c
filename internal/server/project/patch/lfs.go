package patch

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// asLFSPointer returns a file of Git LFS as git apply sees it. Git cleans a file before it compares that with a
// patch, so a patch must start from the pointer. Its result may be the content itself, which LFS writes out as it is.
func (d *Diff) asLFSPointer(version changes.Version) (changes.Version, error) {
	file, err := d.load(version)
	isPointer := len(file.lines) > 0 && file.lines[0] == git.PointerStart
	if err != nil || file.size == 0 || isPointer {
		return version, err
	}
	hash := sha256.New()
	if err := file.copyTo(hash); err != nil {
		return version, err
	}
	version.Sum, err = d.blobs.Add(strings.NewReader(git.LFSPointer(hex.EncodeToString(hash.Sum(nil)), file.size)))
	return version, err
}
