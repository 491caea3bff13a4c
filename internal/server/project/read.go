package project

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/sandbox"
)

// projectPrefix starts the name of each entry of a snapshot that is in the project folder.
var projectPrefix = path.Base(sandbox.ProjectDir) + "/"

// Read lists the project folder of a snapshot. It makes one pass, and a second only if a file that git reads, such as
// a .gitignore, is a hard link.
func Read(open checkpoint.Opener, snapshot checkpoint.Snapshot) (*Listing, error) {
	return readWithin(newLimits(), open, snapshot)
}

// ReadQuickly is [Read] within far smaller limits.
func ReadQuickly(ctx context.Context, open checkpoint.Opener, snapshot checkpoint.Snapshot) (*Listing, error) {
	return readWithin(newQuickLimits(ctx), open, snapshot)
}

func readWithin(limits *limits, open checkpoint.Opener, snapshot checkpoint.Snapshot) (*Listing, error) {
	s := &scanner{limits: limits, git: newGitFiles(), linkedGitFiles: map[string][]changes.Path{}}
	if err := checkpoint.EachEntry(open, snapshot, s.scan); err != nil {
		return nil, err
	}
	if len(s.linkedGitFiles) > 0 {
		if err := checkpoint.EachEntry(open, snapshot, s.keepIfLinkedTo); err != nil {
			return nil, err
		}
	}
	l := &Listing{open: open, snapshot: snapshot, files: s.projectFiles()}
	if err := l.findHidden(s.git, limits); err != nil {
		return nil, err
	}
	return l, nil
}

// scanner gathers what a listing is made from.
type scanner struct {
	limits *limits
	// entries has each file that a hard link in the project may name, in order and by its path in the snapshot.
	entries []file
	git     *gitFiles
	// linkedGitFiles has the files of git's that are hard links, by the entry that has their content.
	linkedGitFiles map[string][]changes.Path
}

func (s *scanner) scan(header *tar.Header, content io.Reader) error {
	const headerSize = 512
	if err := s.limits.unpackedBytes.spend(max(header.Size, headerSize)); err != nil {
		return err
	}
	name, inProject := strings.CutPrefix(header.Name, projectPrefix)
	// Entries are sorted, and the first name of a file has its content. So nothing after the project matters.
	if !inProject && header.Name > projectPrefix {
		return nil
	}
	if !slices.Contains([]byte{tar.TypeReg, tar.TypeSymlink, tar.TypeLink}, header.Typeflag) {
		return nil
	}
	if err := s.count(header.Name); err != nil {
		return err
	}

	if inProject && header.Typeflag == tar.TypeReg && isReadByGit(name, header.Size) {
		kept, err := s.keep(header, content, changes.Path(name))
		if err != nil {
			return err
		}
		content = bytes.NewReader(kept)
	}
	entry, err := s.describe(header, content)
	if err != nil {
		return err
	}
	s.entries = append(s.entries, entry)
	if !inProject {
		return nil
	}
	if header.Typeflag == tar.TypeLink && isReadByGit(name, entry.size) {
		s.linkedGitFiles[entry.source] = append(s.linkedGitFiles[entry.source], changes.Path(name))
	}
	s.git.noteHook(name, entry.version.Sum)
	return nil
}

func (s *scanner) count(name string) error {
	if int64(len(name)) > s.limits.pathLength.most {
		return s.limits.pathLength.exceeded()
	}
	if int64(strings.Count(name, "/")) > s.limits.depth.most {
		return s.limits.depth.exceeded()
	}
	if err := s.limits.paths.spend(1); err != nil {
		return err
	}
	return s.limits.nameBytes.spend(int64(len(name)))
}

func (s *scanner) describe(header *tar.Header, content io.Reader) (file, error) {
	// The name may be part of a far longer string of the tar reader's, which it would keep in memory.
	name := strings.Clone(header.Name)
	if header.Typeflag == tar.TypeLink {
		target, found := findFile(s.entries, changes.Path(header.Linkname))
		if !found {
			return file{}, fmt.Errorf("the checkpoint has %.200q as a hard link to a file that it lacks", name)
		}
		target.path = changes.Path(name)
		return target, nil
	}

	f := file{path: changes.Path(name), source: name, size: header.Size, modTime: header.ModTime.UnixNano()}
	switch {
	case header.Typeflag == tar.TypeSymlink:
		f.version.Mode = git.ModeSymlink
		f.size = int64(len(header.Linkname))
	case header.Mode&0o100 != 0:
		f.version.Mode = git.ModeExecutable
	default:
		f.version.Mode = git.ModeFile
	}
	var err error
	f.version.Sum, err = changes.Hash(contentOf(header, content))
	return f, err
}

// keep holds a content in memory, as that of some of git's files.
func (s *scanner) keep(header *tar.Header, content io.Reader, paths ...changes.Path) ([]byte, error) {
	for range paths {
		if err := s.limits.gitFileBytes.spend(header.Size); err != nil {
			return nil, err
		}
	}
	kept := make([]byte, header.Size)
	if _, err := io.ReadFull(content, kept); err != nil {
		return nil, err
	}
	for _, path := range paths {
		s.git.contents[changes.Path(strings.Clone(string(path)))] = kept
	}
	return kept, nil
}

func (s *scanner) keepIfLinkedTo(header *tar.Header, content io.Reader) error {
	paths := s.linkedGitFiles[header.Name]
	if len(paths) == 0 {
		return nil
	}
	_, err := s.keep(header, content, paths...)
	return err
}

// projectFiles returns the entries that are files of the project, by their paths in it. It uses up the entries.
func (s *scanner) projectFiles() []file {
	files := s.entries[:0]
	for _, entry := range s.entries {
		name, inProject := strings.CutPrefix(string(entry.path), projectPrefix)
		if inProject && !strings.Contains("/"+name+"/", "/.git/") {
			entry.path = changes.Path(name)
			files = append(files, entry)
		}
	}
	return files
}

// contentOf returns what git takes for the content of an entry.
func contentOf(header *tar.Header, content io.Reader) io.Reader {
	if header.Typeflag == tar.TypeSymlink {
		return strings.NewReader(header.Linkname)
	}
	return content
}
