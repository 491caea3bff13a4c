package checkpoint

import (
	"bytes"
	"io"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Making a small file is mostly system calls, so a restore makes them in batches, side by side.
const (
	smallFile  = 256 << 10
	batchFiles = 128
	batchBytes = 1 << 20
)

// writers makes small files in the background. Their folders must exist.
type writers struct {
	root    *os.Root
	group   errgroup.Group
	entries []entry
	content []byte
	// spare has room for every buffer there can be: one for each writer, and one that is being filled.
	spare chan []byte
}

func newWriters(root *os.Root) *writers {
	limit := min(4*runtime.GOMAXPROCS(0), 16)
	w := &writers{root: root, spare: make(chan []byte, limit+1)}
	w.group.SetLimit(limit)
	return w
}

// add reads a file's content, and returns it.
func (w *writers) add(e entry, content io.Reader) ([]byte, error) {
	if len(w.entries) == batchFiles || len(w.content)+int(e.Size) > batchBytes {
		w.send()
	}
	if w.content == nil {
		select {
		case w.content = <-w.spare:
		default:
			w.content = make([]byte, 0, batchBytes)
		}
	}
	start := len(w.content)
	w.entries, w.content = append(w.entries, e), w.content[:start+int(e.Size)]
	_, err := io.ReadFull(content, w.content[start:])
	return w.content[start:], err
}

func (w *writers) send() {
	entries, content, buffer := w.entries, bytes.NewBuffer(w.content), w.content[:0]
	w.entries, w.content = nil, nil
	w.group.Go(func() error {
		f := &folder{trail: trail{root: w.root}}
		defer f.forget()
		defer func() { w.spare <- buffer }()
		for _, e := range entries {
			if err := f.create(e, bytes.NewReader(content.Next(int(e.Size)))); err != nil {
				return err
			}
		}
		return nil
	})
}

// wait returns once every file that was added is made.
func (w *writers) wait() error {
	if w.entries != nil {
		w.send()
	}
	return w.group.Wait()
}
