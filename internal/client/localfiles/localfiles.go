// Package localfiles reads the paths on a user's machine that a spec names, for upload.
// It is part of the client.
package localfiles

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/sandbox"
)

// Upload is content to send, and what its user should know of it. It must be closed, whether or not it was read.
type Upload struct {
	io.Reader
	Notices []string
	release func() error
}

// Close removes the upload's temporary files. It may be called more than once.
func (u Upload) Close() error {
	if u.release == nil {
		return nil
	}
	return u.release()
}

const maxScriptBytes = 1 << 20

// SetupScript reads the script that a spec names as setup.
func SetupScript(_ context.Context, path string) (Upload, error) { return readScript("setup", path) }

// InstallScript reads the script that a spec names as install.script.
func InstallScript(_ context.Context, path string) (Upload, error) {
	return readScript("install", path)
}

// readScript starts its errors with the field that names the script.
func readScript(field, path string) (Upload, error) {
	file, err := os.Open(path)
	if err != nil {
		return Upload{}, unreadable(field, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxScriptBytes+1))
	if err != nil {
		return Upload{}, unreadable(field, err)
	}
	if len(text) > maxScriptBytes {
		limit := sandbox.Size(maxScriptBytes)
		return Upload{}, sandbox.CodeInvalid.Errorf("%s: %s is over the limit of %s", field, path, limit)
	}
	start := text[:min(len(text), 64)]
	if bytes.Contains(start, []byte{0}) {
		return Upload{}, sandbox.CodeInvalid.Errorf(
			"%s: %s is saved as UTF-16, or is not text: save it as UTF-8", field, path)
	}
	return Upload{Reader: bytes.NewReader(text)}, nil
}

// unreadable returns the error for a path that cannot be read. It starts with the field that names the path.
func unreadable(field string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return sandbox.CodeInvalid.Errorf("%s: %s: %v", field, failure.Path, failure.Err)
	}
	return sandbox.CodeInvalid.Errorf("%s: %v", field, err)
}

func requireFolder(field, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return unreadable(field, err)
	}
	if !info.IsDir() {
		return sandbox.CodeInvalid.Errorf("%s: %s is not a folder", field, path)
	}
	return nil
}

// bufferBytes is the size of the pieces in which an archive goes through a pipe.
const bufferBytes = 256 << 10

// Archive returns a tar of a file or folder, which is written as it is read. If skip is not nil, what it reports is
// left out. An error starts with field.
func Archive(field, path string, skip func(name string, isDir bool) bool) io.ReadCloser {
	return pipeFrom(field, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, bufferBytes)
		archiveErr := checkpoint.Archive(buffered, path, skip)
		flushErr := buffered.Flush()
		return errors.Join(archiveErr, flushErr)
	})
}

// pipeFrom runs write in the background, and returns a reader of what it writes. Closing that ends the writing.
func pipeFrom(field string, write func(io.Writer) error) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		err := write(w)
		if err != nil && sandbox.CodeOf(err) == "" {
			err = unreadable(field, err)
		}
		_ = w.CloseWithError(err)
	}()
	return r
}
