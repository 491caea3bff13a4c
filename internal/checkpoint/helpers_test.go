package checkpoint_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
)

// history is a tree, and the layers that have been taken of it.
type history struct {
	checkpoint.Tree
	t      require.TestingT
	layers map[string][]byte
	base   checkpoint.Snapshot
	// reopened counts the layers that readers have opened again for their sources.
	reopened int
}

func newHistory(t require.TestingT, dir string) *history {
	tree := checkpoint.Tree{Dir: filepath.Join(dir, "tree"), Cache: filepath.Join(dir, "cache")}
	tree.Format = checkpoint.NewestFormat
	require.NoError(t, os.MkdirAll(tree.Dir, 0o755))
	return &history{Tree: tree, t: t, layers: map[string][]byte{}}
}

func (h *history) path(name string) string { return filepath.Join(h.Dir, name) }

func (h *history) write(name, content string) {
	require.NoError(h.t, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	require.NoError(h.t, os.WriteFile(h.path(name), []byte(content), 0o644))
}

func (h *history) remove(name string) { require.NoError(h.t, os.RemoveAll(h.path(name))) }

func (h *history) move(from, to string) { require.NoError(h.t, os.Rename(h.path(from), h.path(to))) }

// writeAt changes a file in place, and makes it if there is none.
func (h *history) writeAt(name string, offset int64, content string) {
	file, err := os.OpenFile(h.path(name), os.O_WRONLY|os.O_CREATE, 0o644)
	require.NoError(h.t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte(content), offset)
	require.NoError(h.t, err)
}

// symlink puts a link in place of whatever has the name.
func (h *history) symlink(name, target string) {
	h.remove(name)
	require.NoError(h.t, os.Symlink(target, h.path(name)))
}

func (h *history) take() checkpoint.Snapshot { return h.takeWhile(func() {}) }

// takeWhile takes a snapshot, and calls meanwhile between the scan and the reading.
func (h *history) takeWhile(meanwhile func()) checkpoint.Snapshot {
	plan, err := h.Plan(h.base)
	require.NoError(h.t, err)
	defer plan.Close()
	meanwhile()
	if h.base = h.base[:plan.Keep:plan.Keep]; plan.Empty() {
		return h.base
	}
	var layer bytes.Buffer
	id := strconv.Itoa(len(h.layers))
	require.NoError(h.t, plan.Write(&layer, id))
	h.layers[id] = layer.Bytes()
	h.base = append(h.base, checkpoint.Layer{ID: id, Size: int64(layer.Len()), Format: plan.Format()})
	return h.base
}

func (h *history) readers(snapshot checkpoint.Snapshot) (layers []io.Reader) {
	for _, layer := range snapshot {
		layers = append(layers, bytes.NewReader(h.layers[layer.ID]))
	}
	return layers
}

func (h *history) stream(snapshot checkpoint.Snapshot) io.Reader {
	return io.MultiReader(h.readers(snapshot)...)
}

func (h *history) restore(snapshot checkpoint.Snapshot) {
	needed := snapshot
	if h.Overlay != nil {
		needed = snapshot.WithoutInstall()
	}
	require.NoError(h.t, h.Restore(snapshot, h.stream(needed)))
	h.base = snapshot
}

func (h *history) open(snapshot checkpoint.Snapshot) (*checkpoint.Reader, func(), error) {
	reader, err := checkpoint.NewReader(h.readers(snapshot)...)
	require.NoError(h.t, err)
	reader.Reopen = func(layer int) (io.Reader, error) {
		h.reopened++
		return h.readers(snapshot)[layer], nil
	}
	return reader, reader.Close, nil
}

// export unpacks one path of a snapshot as target.
func (h *history) export(snapshot checkpoint.Snapshot, source, target string) {
	var archive bytes.Buffer
	require.NoError(h.t, checkpoint.Export(&archive, h.open, snapshot, source))
	require.NoError(h.t, checkpoint.Extract(&archive, target, me))
}

var me = checkpoint.Owner{UID: os.Getuid(), GID: os.Getgid()}

// node is all that a checkpoint keeps of a path.
type node struct {
	Mode    fs.FileMode
	Owner   checkpoint.Owner
	ModTime int64
	// Content is a file's bytes or a link's target, and SameAs the first name of a file that has several.
	Content, SameAs string
}

// look describes a tree without the code under test. The time of the top is not kept.
func look(t require.TestingT, dir string) map[string]node {
	nodes, firstName := map[string]node{}, map[uint64]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		name, err := filepath.Rel(dir, path)
		stat, _ := info.Sys().(*syscall.Stat_t)
		owner := checkpoint.Owner{UID: int(stat.Uid), GID: int(stat.Gid)}
		n := node{Mode: info.Mode(), Owner: owner, ModTime: info.ModTime().UnixNano()}
		switch {
		case name == "." && info.IsDir():
			n.ModTime = 0
		case info.Mode().Type() == fs.ModeSymlink:
			n.Content, err = os.Readlink(path)
		case info.Mode().IsRegular():
			var content []byte
			content, err = os.ReadFile(path)
			if n.Content, n.SameAs = string(content), firstName[stat.Ino]; n.SameAs == "" {
				firstName[stat.Ino] = name
			}
		}
		nodes[name] = n
		return err
	}))
	return nodes
}

// contents has each file's bytes and each link's target.
func contents(t require.TestingT, dir string) map[string]string {
	all := map[string]string{}
	for name, n := range look(t, dir) {
		if !n.Mode.IsDir() {
			all[name] = n.Content
		}
	}
	return all
}

// noise is text that does not compress.
func noise(seed, size int) string {
	var key [32]byte
	copy(key[:], fmt.Sprint(seed))
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(data)
	return string(data)
}
