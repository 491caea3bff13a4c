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
	// overflow has all that came after a write failed, so that a full disk can still be reported.
	overflow []byte
	// changed is closed, and replaced, whenever the feed grows or ends.
	changed chan struct{}
}

// newFeed starts a feed, and removes whatever else its folder holds.
func newFeed(path string) (*feed, error) {
	if err := makeEmptyDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return addFeed(path)
}

// addFeed starts a feed beside those that its folder holds.
func addFeed(path string) (*feed, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return &feed{path: path, file: file, changed: make(chan struct{})}, nil
}

// endedFeed returns the feed in a file that nothing writes to any more.
func endedFeed(path string) *feed { return &feed{path: path} }

func makeEmptyDir(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

// Write reports only the first failure. Readers get all of the bytes in any case.
func (f *feed) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.wakeReaders()
	f.size += int64(len(p))
	if f.overflow != nil {
		f.overflow = append(f.overflow, p...)
		return len(p), nil
	}
	n, err := f.file.Write(p)
	if err != nil {
		f.overflow = slices.Clone(p[n:])
	}
	return n, err
}

// moveTo renames the feed, and removes whatever else its new folder holds.
func (f *feed) moveTo(path string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := makeEmptyDir(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Rename(f.path, path); err != nil {
		return err
	}
	f.path = path
	return nil
}

// wakeReaders needs its caller to hold mu.
func (f *feed) wakeReaders() {
	close(f.changed)
	f.changed = make(chan struct{})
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
	f.wakeReaders()
}

// follow copies the feed from its start to its end.
func (f *feed) follow(ctx context.Context, w io.Writer) error {
	file, err := os.Open(f.path)
	if err != nil {
		return sandbox.CodeNotFound.Errorf("there is no such journal")
	}
	defer file.Close()
	overflowSent := 0
	for {
		// These are read before the copy, so that nothing which is written during it is missed.
		f.mu.Lock()
		ended := f.file == nil
		changed := f.changed
		overflow := f.overflow[overflowSent:]
		f.mu.Unlock()

		if _, err := io.Copy(w, io.MultiReader(file, bytes.NewReader(overflow))); err != nil {
			return err
		}
		overflowSent += len(overflow)
		if ended {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
