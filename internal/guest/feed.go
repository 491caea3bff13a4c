package guest

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/respawn/respawn/sandbox"
)

// feed is a file that one writer adds to while any number of readers follow it.
type feed struct {
	path string
	mu   sync.Mutex
	file *os.File // nil once the feed has ended
	size int64
	grew chan struct{}
}

// newFeed starts a feed in place of whatever else its folder holds.
func newFeed(path string) (*feed, error) {
	if err := errors.Join(os.RemoveAll(filepath.Dir(path)), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	return &feed{path: path, file: file, grew: make(chan struct{})}, err
}

func (f *feed) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.file.Write(p)
	f.size += int64(n)
	f.wake()
	return n, err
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
	for {
		f.mu.Lock()
		ended, grew := f.file == nil, f.grew
		f.mu.Unlock()
		if _, err := io.Copy(w, file); err != nil || ended {
			return err
		}
		select {
		case <-grew:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
