package guest

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/respawn/respawn/sandbox"
)

// feed is a file that one writer adds to while any number of readers follow it.
type feed struct {
	path string
	mu   sync.Mutex
	file *os.File // nil once the feed has ended
	size int64
	// spill has all that came after a write failed, so that a full disk can still be reported.
	spill []byte
	grew  chan struct{}
}

// newFeed starts a feed in place of whatever else its folder holds.
func newFeed(path string) (*feed, error) {
	if err := emptyFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	return &feed{path: path, file: file, grew: make(chan struct{})}, err
}

func (f *feed) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.wake()
	f.size += int64(len(p))
	if f.spill != nil {
		f.spill = append(f.spill, p...)
		return len(p), nil
	}
	n, err := f.file.Write(p)
	if err != nil {
		f.spill = slices.Clone(p[n:])
	}
	return n, err
}

// moveTo puts the feed in place of whatever else the folder of path holds.
func (f *feed) moveTo(path string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := emptyFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Rename(f.path, path); err != nil {
		return err
	}
	f.path = path
	return nil
}

func emptyFolder(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

func (f *feed) wake() {
	close(f.grew)
	f.grew = make(chan struct{})
}

func (f *feed) written() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.size
}

func (f *feed) end() {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.file.Close() // readers find out for themselves what is missing
	f.file = nil
	f.wake()
}

// follow copies the feed from its start to its end.
func (f *feed) follow(ctx context.Context, w io.Writer) error {
	file, err := os.Open(f.path)
	if err != nil {
		return sandbox.CodeNotFound.Errorf("there is no such journal")
	}
	defer file.Close()
	for sent := 0; ; {
		f.mu.Lock()
		ended, grew, spilled := f.file == nil, f.grew, f.spill[sent:]
		f.mu.Unlock()
		sent += len(spilled)
		if _, err := io.Copy(w, io.MultiReader(file, bytes.NewReader(spilled))); err != nil || ended {
			return err
		}
		select {
		case <-grew:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
