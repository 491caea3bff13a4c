package patch

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/checkpoint/changes"
)

// Lines are compared in memory, so a file past either of these limits counts as binary.
const (
	maxTextSize  = 4 << 20
	maxTextLines = 250_000
)

// content is one side of a change. The zero value is that of a file that is not there.
type content struct {
	// file is where the bytes are on disk.
	file   string
	size   int64
	binary bool
	// lines are those of a text, each with its newline if it has one.
	lines []string
}

func (d *Diff) loadBoth(change changes.Change) (before, after content, err error) {
	before, err = d.load(change.From)
	if err != nil {
		return content{}, content{}, err
	}
	after, err = d.load(change.To)
	return before, after, err
}

func (d *Diff) load(version changes.Version) (content, error) {
	if !version.Exists() {
		return content{}, nil
	}
	file := d.blobs.File(version.Sum)
	info, err := os.Stat(file)
	if err != nil {
		return content{}, err
	}
	if info.Size() > maxTextSize {
		return content{file: file, size: info.Size(), binary: true}, nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return content{}, err
	}
	if bytes.IndexByte(data, 0) >= 0 || bytes.Count(data, []byte("\n")) > maxTextLines {
		return content{file: file, size: info.Size(), binary: true}, nil
	}
	return content{file: file, size: info.Size(), lines: slices.Collect(strings.Lines(string(data)))}, nil
}

func (c content) exists() bool { return c.file != "" }

// copyTo streams the bytes.
func (c content) copyTo(w io.Writer) error {
	if !c.exists() {
		return nil
	}
	file, err := os.Open(c.file)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
