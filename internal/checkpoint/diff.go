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

// maxDiffed is the largest file whose lines are compared.
const maxDiffed = 1 << 20

// linkMode is git's mode for a symbolic link.
const linkMode = "120000"

// version is one side of a difference. The zero version is a file that is not there.
type version struct {
	path string
	mode string
	text []byte // nil for a file that is large or binary
	hash xxh3.Uint128
}

// Diff writes, in git's format, how the files and links under folder differ between two snapshots.
// It passes over what is in .git, and asks show about each other name that differs.
func Diff(w io.Writer, open Opener, from, to Snapshot, folder string, show func(name string) bool) error {
	var readers [2]*Reader
	var heads [2]version
	for i, snapshot := range []Snapshot{from, to} {
		reader, release, err := open(snapshot)
		if err != nil {
			return err
		}
		defer release()
		readers[i] = reader
	}
	for advance := [2]bool{true, true}; ; {
		for i := range heads {
			if !advance[i] {
				continue
			}
			var err error
			if heads[i], err = nextVersion(readers[i], folder); err != nil {
				return err
			}
		}
		was, is := heads[0], heads[1]
		switch {
		case was.path == "" && is.path == "":
			return nil
		case is.path == "" || (was.path != "" && was.path < is.path):
			is = version{}
		case was.path != is.path:
			was = version{}
		}
		advance = [2]bool{was.path != "", is.path != ""}
		if (was.mode == is.mode && was.hash == is.hash) || !show(cmp.Or(is.path, was.path)) {
			continue
		}
		if _, err := io.WriteString(w, describe(was, is)); err != nil {
			return err
		}
	}
}

func nextVersion(reader *Reader, folder string) (version, error) {
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return version{}, nil
		}
		if err != nil {
			return version{}, err
		}
		name, inside := under(folder, header.Name)
		if !inside || header.Typeflag == tar.TypeDir || strings.Contains("/"+name, "/.git/") {
			continue
		}
		v := version{path: name, mode: "100644"}
		if header.Mode&0o100 != 0 {
			v.mode = "100755"
		}
		if header.Typeflag != tar.TypeReg {
			v.hash = xxh3.HashString128(header.Linkname)
			if header.Typeflag == tar.TypeSymlink {
				v.mode, v.text = linkMode, []byte(header.Linkname)
			}
			return v, nil
		}
		hasher := xxh3.New()
		head, err := io.ReadAll(io.TeeReader(io.LimitReader(reader, maxDiffed), hasher))
		if err != nil {
			return version{}, err
		}
		rest, err := io.Copy(hasher, reader)
		if v.hash = hasher.Sum128(); rest == 0 && !bytes.Contains(head, []byte{0}) {
			v.text = head
		}
		return v, err
	}
}

func describe(was, is version) string {
	if was.path == is.path && (was.mode == linkMode) != (is.mode == linkMode) { // git has no change of type
		return describe(was, version{}) + describe(version{}, is)
	}
	name := cmp.Or(is.path, was.path)
	a, b := quote("a/"+name), quote("b/"+name)
	head := fmt.Sprintf("diff --git %s %s\n", a, b)
	switch {
	case was.path == "":
		head, a, was.text = head+"new file mode "+is.mode+"\n", "/dev/null", []byte{}
	case is.path == "":
		head, b, is.text = head+"deleted file mode "+was.mode+"\n", "/dev/null", []byte{}
	case was.mode != is.mode:
		head += "old mode " + was.mode + "\nnew mode " + is.mode + "\n"
	}
	if was.hash != is.hash && (was.text == nil || is.text == nil) {
		return head + fmt.Sprintf("Binary files %s and %s differ\n", a, b)
	}
	return head + udiff.Unified(a, b, string(was.text), string(is.text))
}

// quote writes a name with control characters as git does.
func quote(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		return name
	}
	var quoted strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}
