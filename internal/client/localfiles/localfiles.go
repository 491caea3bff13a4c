// Package localfiles reads the paths on a user's machine that a spec names.
package localfiles

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/respawn/respawn/sandbox"
)

// Upload is content to send, and what its user should know of it.
type Upload struct {
	io.Reader
	Notices []string
}

const maxScriptBytes = 1 << 20

// Script reads a setup script.
func Script(_ context.Context, path string) (Upload, error) {
	file, err := os.Open(path)
	if err != nil {
		return Upload{}, unreadable("setup", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxScriptBytes+1))
	switch {
	case err != nil:
		return Upload{}, unreadable("setup", err)
	case len(text) > maxScriptBytes:
		return Upload{}, sandbox.CodeInvalid.Errorf("setup: %s is over the limit of %s", path, sandbox.Size(maxScriptBytes))
	case bytes.Contains(text[:min(len(text), 64)], []byte{0}):
		return Upload{}, sandbox.CodeInvalid.Errorf("setup: %s is saved as UTF-16, or is not text: save it as UTF-8", path)
	}
	return Upload{Reader: bytes.NewReader(text)}, nil
}

func unreadable(field string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return sandbox.CodeInvalid.Errorf("%s: %s: %v", field, failure.Path, failure.Err)
	}
	return sandbox.CodeInvalid.Errorf("%s: %v", field, err)
}

func needFolder(field, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return unreadable(field, err)
	}
	if !info.IsDir() {
		return sandbox.CodeInvalid.Errorf("%s: %s is not a folder", field, path)
	}
	return nil
}

// Streamed returns what write writes, as it is read. Closing it ends the writing.
func Streamed(field string, write func(io.Writer) error) io.ReadCloser {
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
