// Package changes is how single files travel between a sandbox and a working tree: what a version of a file is, where
// contents wait, and how a set of edits is written all or nothing. The client, the server and the guest share it.
package changes

import (
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zeebo/xxh3"

	"github.com/respawn/respawn/internal/git"
)

// Path is a path within a project. It need not be UTF-8, so in JSON such bytes, and the percent sign, are escaped as in
// a URL.
type Path string

// MarshalText implements [encoding.TextMarshaler].
func (p Path) MarshalText() ([]byte, error) {
	var text []byte
	for rest := string(p); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if r == '%' || (r == utf8.RuneError && size == 1) {
			text = fmt.Appendf(text, "%%%02X", rest[0])
		} else {
			text = append(text, rest[:size]...)
		}
		rest = rest[size:]
	}
	return text, nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) error {
	unescaped, err := url.PathUnescape(string(text))
	*p = Path(unescaped)
	return err
}

// IsIn reports whether the path is a folder's own, or under it.
func (p Path) IsIn(folder Path) bool {
	rest, ok := strings.CutPrefix(string(p), string(folder))
	return ok && (rest == "" || rest[0] == '/')
}

// Matches reports whether any of some glob patterns matches the path, or a folder above it.
func (p Path) Matches(patterns []string) bool {
	for _, pattern := range patterns {
		for name := string(p); name != "." && name != "/"; name = path.Dir(name) {
			if doublestar.MatchUnvalidated(path.Clean(pattern), name) {
				return true
			}
		}
	}
	return false
}

// IsWritable reports whether a path stays inside its project, and outside every .git, on any file system.
func (p Path) IsWritable() bool {
	for name := range strings.SplitSeq(string(p), "/") {
		if name == "" || name == "." || name == ".." || strings.Contains(name, "\x00") || isDotGit(name) {
			return false
		}
	}
	return true
}

// isDotGit knows the other spellings that the file systems of macOS and Windows take for .git.
func isDotGit(name string) bool {
	name = strings.Map(func(r rune) rune {
		if (r >= 0x200c && r <= 0x200f) || (r >= 0x202a && r <= 0x202e) || (r >= 0x206a && r <= 0x206f) || r == 0xfeff {
			return -1
		}
		return r
	}, name)
	if end := strings.IndexAny(name, `:\`); end >= 0 {
		name = name[:end]
	}
	name = strings.TrimRight(name, ". ")
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, "git~1")
}

// Sum identifies content. It is the 128-bit XXH3, in hexadecimal.
type Sum string

// SumOf returns the text of a hash.
func SumOf(hash xxh3.Uint128) Sum { return Sum(fmt.Sprintf("%016x%016x", hash.Hi, hash.Lo)) }

func (s Sum) isValid() bool { return len(s) == 32 && strings.Trim(string(s), "0123456789abcdef") == "" }

// Version is a file or a link as git sees one. The content of a link is its target. The zero value is a path with
// neither.
type Version struct {
	Mode git.Mode `json:"mode"`
	Sum  Sum      `json:"sum"`
}

// Exists reports whether there is a file or a link.
func (v Version) Exists() bool { return v != Version{} }

// Change is a path that goes from one version to another.
type Change struct {
	Path Path    `json:"path"`
	From Version `json:"from,omitzero"`
	To   Version `json:"to,omitzero"`
}

// Shown returns the path for a message, in quotes if it has anything that a terminal would not show as it is.
func (p Path) Shown() string {
	quoted := strconv.Quote(string(p))
	if quoted[1:len(quoted)-1] == string(p) {
		return string(p)
	}
	return quoted
}

// maxNamed is how many paths a notice names.
const maxNamed = 5

// Name names the first few paths, and counts the rest.
func Name(paths []Path) string { return NameFirst(paths, len(paths)) }

// NameFirst is [Name] for the first of a count of paths.
func NameFirst(paths []Path, count int) string {
	var names []string
	for _, p := range paths[:min(len(paths), maxNamed)] {
		names = append(names, fmt.Sprintf("%.200s", p.Shown()))
	}
	if count > len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), count-len(names))
	}
	return strings.Join(names, ", ")
}

// PathsOf returns the path of each change.
func PathsOf(changes []Change) []Path {
	paths := make([]Path, len(changes))
	for i, change := range changes {
		paths[i] = change.Path
	}
	return paths
}

// AsPaths converts names.
func AsPaths(names []string) []Path {
	paths := make([]Path, len(names))
	for i, name := range names {
		paths[i] = Path(name)
	}
	return paths
}
