package portable

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/sandbox"
)

// A bundle is a tar of one session file, NAME.jsonl, and of the side files that Claude Code keeps in the folder
// NAME beside it: long results of tools, and its subagents' sessions.

const extension = ".jsonl"

// These are the names of the session file and of its side files' folder in respawn's own bundles.
const (
	BundledFile   = BundledFolder + extension
	BundledFolder = "session"
)

var sideFileName = regexp.MustCompile(`^(tool-results/[\w-]{1,200}\.(txt|json)|subagents/[\w-]{1,200}\.jsonl)$`)

// IsSideFile reports whether a path within the folder beside a session file is one that travels.
func IsSideFile(name string) bool { return sideFileName.MatchString(name) && !agents.IsPrivate(name) }

func (s Session) sideFolder() string { return strings.TrimSuffix(s.File, extension) }

// eachSideFile passes over links, which could lead to a login.
func (s Session) eachSideFile(visit func(name, file string) error) error {
	folder := s.sideFolder()
	if info, err := os.Lstat(folder); s.Agent != sandbox.Claude || err != nil || !info.IsDir() {
		return nil //nolint:nilerr // most sessions have no such folder
	}
	return fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !IsSideFile(name) {
			return err
		}
		return visit(name, filepath.Join(folder, name))
	})
}

// WriteBundle writes the same bytes for as long as the files stay the same.
func (s Session) WriteBundle(w io.Writer) error {
	bundle := tar.NewWriter(w)
	if err := addFile(bundle, BundledFile, s.File); err != nil {
		return err
	}
	err := s.eachSideFile(func(name, file string) error { return addFile(bundle, path.Join(BundledFolder, name), file) })
	if err != nil {
		return err
	}
	return bundle.Close()
}

// Bundle returns a reader of what [Session.WriteBundle] writes.
func (s Session) Bundle() io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { _ = writer.CloseWithError(s.WriteBundle(writer)) }()
	return reader
}

func addFile(bundle *tar.Writer, name, file string) error {
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	return AddEntry(bundle, name, info.Size(), content)
}

// AddEntry adds the first bytes of content to a bundle. An agent that is still at work may be adding more.
func AddEntry(bundle *tar.Writer, name string, size int64, content io.Reader) error {
	if err := bundle.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size}); err != nil {
		return err
	}
	_, err := io.CopyN(bundle, content, size)
	return err
}

// Unpack reads a bundle into a temporary folder, and calls use with its session before it removes that.
// It passes over all that is neither the session file nor a side file.
func Unpack(r io.Reader, use func(Session) error) error {
	folder, err := os.MkdirTemp("", "respawn-session-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	err = extract(tar.NewReader(r), folder)
	if errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, fs.ErrExist) {
		return errNoBundle
	}
	if err != nil {
		return err
	}
	// A stream may tell of a failure only after its last byte.
	if _, err := io.Copy(io.Discard, io.LimitReader(r, 1<<20)); err != nil {
		return err
	}
	file := filepath.Join(folder, BundledFile)
	if _, err := os.Stat(file); err != nil {
		return errNoBundle
	}
	session, err := openAs(file, "the session file")
	if err != nil {
		return err
	}
	return use(session)
}

var errNoBundle = sandbox.CodeInvalid.Errorf("a session travels as a whole tar with one %s file at its top", extension)

func extract(bundle *tar.Reader, folder string) error {
	var size int64
	for count := 1; ; count++ {
		header, err := bundle.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		size += min(header.Size, sandbox.MaxSessionBytes+1)
		if size > sandbox.MaxSessionBytes || count > sandbox.MaxSessionFiles {
			return sandbox.CodeInvalid.Errorf("the session is over the limit of %s in %d files",
				sandbox.Size(sandbox.MaxSessionBytes), sandbox.MaxSessionFiles)
		}
		name, belongs := bundledName(header)
		if !belongs {
			continue
		}
		if err := createFile(filepath.Join(folder, name), copyFrom(bundle)); err != nil {
			return err
		}
	}
}

// bundledName returns respawn's own name for an entry, so that nothing is written under a name from outside.
func bundledName(header *tar.Header) (name string, belongs bool) {
	top, rest, isNested := strings.Cut(path.Clean(header.Name), "/")
	switch {
	case header.Typeflag != tar.TypeReg:
		return "", false
	case isNested:
		return path.Join(BundledFolder, rest), IsSideFile(rest)
	default:
		return BundledFile, strings.HasSuffix(top, extension) && !agents.IsPrivate(top)
	}
}
