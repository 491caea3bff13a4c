package localfiles

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"io"
	"path"
	"regexp"
	"strings"
)

var (
	// httpLogin matches the login of a URL. Git takes logins that are not escaped as a URL's must be, so net/url
	// cannot find them all.
	httpLogin   = regexp.MustCompile(`(?i)(https?://)[^\s/]*@`)
	extraHeader = regexp.MustCompile(`(?im)^\s*extraheader\s*=.*$`)
)

// copyWithoutLogins copies a tar, less the tokens that people and CI systems keep in git's configuration.
func copyWithoutLogins(w io.Writer, r io.Reader) error {
	buffered := bufio.NewWriterSize(w, bufferBytes)
	in := tar.NewReader(r)
	out := tar.NewWriter(buffered)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := copyEntry(out, header, in); err != nil {
			return err
		}
	}
	closeErr := out.Close()
	flushErr := buffered.Flush()
	return errors.Join(closeErr, flushErr)
}

func copyEntry(out *tar.Writer, header *tar.Header, content io.Reader) error {
	if isGitConfig(header) {
		config, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		config = extraHeader.ReplaceAll(config, nil)
		config = httpLogin.ReplaceAll(config, []byte("$1"))
		header.Size = int64(len(config))
		content = bytes.NewReader(config)
	}
	if err := out.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(out, content)
	return err
}

// isGitConfig reports whether an entry is the configuration of the repository, or of one inside it.
func isGitConfig(header *tar.Header) bool {
	return header.Typeflag == tar.TypeReg &&
		path.Base(header.Name) == "config" &&
		strings.Contains("/"+header.Name, "/.git/")
}
