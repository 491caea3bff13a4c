package checkpoint

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/zeebo/xxh3"
)

// maxDiffedSize is the largest file whose lines are compared.
const maxDiffedSize = 1 << 20

// These are the modes that git knows.
const (
	gitModeFile       = "100644"
	gitModeExecutable = "100755"
	gitModeSymlink    = "120000"
)

// fileVersion is a file or link as one snapshot has it. The zero value is one that is not there.
type fileVersion struct {
	path string
	mode string
	text []byte // nil for a file that is large or binary
	hash xxh3.Uint128
}

func (v fileVersion) exists() bool { return v.path != "" }

func (v fileVersion) isSymlink() bool { return v.mode == gitModeSymlink }

// Diff writes, in git's format, how the files and links under folder differ between two snapshots.
// It passes over what is in .git, and asks show about each other name that differs.
func Diff(w io.Writer, open Opener, from, to Snapshot, folder string, show func(name string) bool) error {
	fromReader, releaseFrom, err := open(from)
	if err != nil {
		return err
	}
	defer releaseFrom()
	toReader, releaseTo, err := open(to)
	if err != nil {
		return err
	}
	defer releaseTo()

	fromSide := &diffSide{reader: fromReader, folder: folder}
	toSide := &diffSide{reader: toReader, folder: folder}
	for {
		before, after, err := nextPair(fromSide, toSide)
		if err != nil {
			return err
		}
		if !before.exists() && !after.exists() {
			return nil
		}
		unchanged := before.mode == after.mode && before.hash == after.hash
		if unchanged || !show(cmp.Or(after.path, before.path)) {
			continue
		}
		if _, err := io.WriteString(w, formatPatch(before, after)); err != nil {
			return err
		}
	}
}

// nextPair returns both versions of the next path that either side has. When the sides have ended, neither exists.
func nextPair(from, to *diffSide) (before, after fileVersion, err error) {
	if err := from.readAhead(); err != nil {
		return fileVersion{}, fileVersion{}, err
	}
	if err := to.readAhead(); err != nil {
		return fileVersion{}, fileVersion{}, err
	}
	nextPath := from.next.path
	if !from.next.exists() || (to.next.exists() && to.next.path < nextPath) {
		nextPath = to.next.path
	}
	return from.take(nextPath), to.take(nextPath), nil
}

// diffSide reads the files and links under a folder of one snapshot, in order.
type diffSide struct {
	reader *Reader
	folder string
	// next is the version that was read last, or the zero value at the end. pending says that it was not taken yet.
	next    fileVersion
	pending bool
}

func (s *diffSide) readAhead() error {
	if s.pending {
		return nil
	}
	var err error
	s.next, err = readNextVersion(s.reader, s.folder)
	s.pending = true
	return err
}

// take returns the next version and moves past it if it has this path. Otherwise the side lacks the path.
func (s *diffSide) take(path string) fileVersion {
	if s.next.path != path {
		return fileVersion{}
	}
	s.pending = false
	return s.next
}

// readNextVersion returns the next file or link that is under folder and not in .git, or the zero value at the end.
func readNextVersion(reader *Reader, folder string) (fileVersion, error) {
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return fileVersion{}, nil
		}
		if err != nil {
			return fileVersion{}, err
		}
		name, inside := relativeTo(folder, header.Name)
		if inside && header.Typeflag != tar.TypeDir && !strings.Contains("/"+name, "/.git/") {
			return readVersion(name, header, reader)
		}
	}
}

func readVersion(name string, header *tar.Header, content io.Reader) (fileVersion, error) {
	version := fileVersion{path: name, mode: gitModeFile}
	if header.Mode&0o100 != 0 {
		version.mode = gitModeExecutable
	}
	if header.Typeflag != tar.TypeReg {
		version.hash = xxh3.HashString128(header.Linkname)
		if header.Typeflag == tar.TypeSymlink {
			version.mode = gitModeSymlink
			version.text = []byte(header.Linkname)
		}
		return version, nil
	}

	hasher := xxh3.New()
	start, err := io.ReadAll(io.TeeReader(io.LimitReader(content, maxDiffedSize), hasher))
	if err != nil {
		return fileVersion{}, err
	}
	restSize, err := io.Copy(hasher, content)
	if err != nil {
		return fileVersion{}, err
	}
	version.hash = hasher.Sum128()
	if restSize == 0 && !bytes.Contains(start, []byte{0}) {
		version.text = start
	}
	return version, nil
}

// formatPatch returns the part of a git diff that is about one path.
func formatPatch(before, after fileVersion) string {
	if before.path == after.path && before.isSymlink() != after.isSymlink() {
		// Git's format has no change of type, so this is a deletion and a creation.
		return formatPatch(before, fileVersion{}) + formatPatch(fileVersion{}, after)
	}
	name := cmp.Or(after.path, before.path)
	oldLabel := gitQuote("a/" + name)
	newLabel := gitQuote("b/" + name)
	header := fmt.Sprintf("diff --git %s %s\n", oldLabel, newLabel)
	switch {
	case !before.exists():
		header += "new file mode " + after.mode + "\n"
		oldLabel = "/dev/null"
		before.text = []byte{}
	case !after.exists():
		header += "deleted file mode " + before.mode + "\n"
		newLabel = "/dev/null"
		after.text = []byte{}
	case before.mode != after.mode:
		header += "old mode " + before.mode + "\nnew mode " + after.mode + "\n"
	}
	if before.hash != after.hash && (before.text == nil || after.text == nil) {
		return header + fmt.Sprintf("Binary files %s and %s differ\n", oldLabel, newLabel)
	}
	return header + udiff.Unified(oldLabel, newLabel, string(before.text), string(after.text))
}

// gitQuote writes a name that has control characters, quotes or backslashes as git does.
func gitQuote(name string) string {
	if !strings.ContainsFunc(name, needsEscape) {
		return name
	}
	var escaped strings.Builder
	for _, b := range []byte(name) {
		if needsEscape(rune(b)) {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return `"` + escaped.String() + `"`
}

func needsEscape(r rune) bool { return r < ' ' || r == '"' || r == '\\' }
