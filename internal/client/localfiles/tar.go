package localfiles

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"path"
	"time"
)

// generatedTime is that of all that is made for an upload. It is not 0, which to git means an index with no time.
var generatedTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// writeTar writes the project's files, and then the folders in gitDirs as the .git of each of its repositories.
func (p *project) writeTar(w io.Writer, gitDirs []string) error {
	buffered := bufio.NewWriterSize(w, bufferBytes)
	out := tar.NewWriter(buffered)

	files := Archive("repo", p.source.dir, func(name string, _ bool) bool { return !p.taken[name] })
	err := appendArchive(out, files, func(header *tar.Header) {
		if p.source.kind == bareRepository {
			setGenerated(header)
		}
	})
	if err != nil {
		return err
	}
	for i, repo := range p.repositories {
		err := appendArchive(out, Archive("repo", gitDirs[i], nil), func(header *tar.Header) {
			header.Name = path.Join(repo.folder, ".git", header.Name)
			setGenerated(header)
		})
		if err != nil {
			return err
		}
	}
	if err := out.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// setGenerated takes from a header what depends on when, by whom and with what umask its file was made.
func setGenerated(header *tar.Header) {
	header.ModTime = generatedTime
	header.Uid = 0
	header.Gid = 0
	header.PAXRecords = nil
	if header.Mode&0o100 != 0 {
		header.Mode = 0o755
	} else {
		header.Mode = 0o644
	}
}

// appendArchive copies the entries of a tar, with their headers edited, and closes it.
func appendArchive(out *tar.Writer, archive io.ReadCloser, edit func(*tar.Header)) error {
	defer archive.Close()
	in := tar.NewReader(archive)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			// The archive's writer reports a failure only after what it has written so far.
			_, err = io.Copy(io.Discard, archive)
			return err
		}
		if err != nil {
			return err
		}
		edit(header)
		header.Format = tar.FormatPAX
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(out, in); err != nil {
			return err
		}
	}
}
