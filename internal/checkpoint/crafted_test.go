package checkpoint_test

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
)

func file(name string) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o777, Size: 4}
}
func folder(name string) tar.Header {
	return tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o777}
}

func link(kind byte, name, target string) tar.Header {
	return tar.Header{Typeflag: kind, Name: name, Linkname: target, Mode: 0o777}
}

func with(header tar.Header, record, value string) tar.Header {
	header.PAXRecords = map[string]string{record: value}
	return header
}

func tail(name string) tar.Header { return with(file(name), "RESPAWN.append", "4") }

func deletion(name string) tar.Header { return with(file(name), "RESPAWN.delete", "1") }

func archiveOf(t testing.TB, headers ...tar.Header) []byte {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, header := range headers {
		require.NoError(t, archive.WriteHeader(&header))
		_, err := archive.Write([]byte("evil")[:header.Size])
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return packed.Bytes()
}

// crafted has archives that aim at a folder "outside", beside the target, and the file "victim" in it.
func crafted(outside string) map[string][]tar.Header {
	const soft, hard, victim = tar.TypeSymlink, tar.TypeLink, "../outside/victim"
	top := folder(".")
	return map[string][]tar.Header{
		"a path that climbs":          {top, file(victim)},
		"a path that climbs later":    {top, folder("a"), file("a/../" + victim)},
		"an absolute path":            {top, file(outside + "/victim")},
		"a write through a link":      {top, link(soft, "a", "../outside"), file("a/victim"), file("a/new")},
		"through an absolute link":    {top, link(soft, "a", outside), file("a/victim")},
		"through a chain of links":    {top, link(soft, "a", "."), link(soft, "b", "a/.."), file("b/outside/victim")},
		"folders through a link":      {top, link(soft, "a", "../outside"), file("a/deep/er/new")},
		"a file over a link":          {top, link(soft, "a", victim), file("a")},
		"a folder over a link":        {top, link(soft, "a", "../outside"), folder("a"), file("a/victim")},
		"a link over a folder":        {top, folder("a"), file("a/x"), link(soft, "a", "../outside"), file("a/victim")},
		"a tail for a link":           {top, link(soft, "a", victim), tail("a")},
		"a deletion through a link":   {top, link(soft, "a", "../outside"), deletion("a/victim")},
		"a hard link out":             {top, link(hard, "a", victim), tail("a")},
		"an absolute hard link":       {top, link(hard, "a", outside+"/victim")},
		"a hard link through a link":  {top, link(soft, "a", "../outside"), link(hard, "b", "a/victim")},
		"a hard link to a link":       {top, link(soft, "a", victim), link(hard, "b", "a"), tail("b")},
		"a top that is a link":        {link(soft, ".", "outside"), file("victim")},
		"a top that is a hard link":   {link(hard, ".", "outside/victim")},
		"a top that becomes a link":   {top, link(soft, ".", "outside"), file("victim")},
		"a folder above the top":      {top, folder("..")},
		"a deletion above the target": {top, deletion("../outside")},
	}
}

// guarded runs unpack, which may fail, on a target, and checks that nothing around the target changed.
func guarded(t *testing.T, unpack func(target, outside string)) {
	dir := filepath.Join(t.TempDir(), "around")
	outside := filepath.Join(dir, "outside")
	require.NoError(t, os.MkdirAll(outside, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(outside, "victim"), []byte("safe"), 0o600))
	before := look(t, dir)

	unpack(filepath.Join(dir, "target"), outside)

	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	defer root.Close()
	victim, err := root.Stat("outside/victim")
	require.NoError(t, err)
	_ = filepath.Walk(filepath.Join(dir, "target"), func(path string, info fs.FileInfo, err error) error {
		require.False(t, err == nil && os.SameFile(victim, info), "%s is another name for the victim", path)
		return nil
	})
	require.NoError(t, checkpoint.RemoveAll(root, "target"))
	require.Equal(t, before, look(t, dir))
}

func TestACraftedArchiveChangesNothingOutsideItsTarget(t *testing.T) {
	for name := range maps.Keys(crafted("")) {
		t.Run("Extract/"+name, func(t *testing.T) {
			guarded(t, func(target, outside string) {
				_ = checkpoint.Extract(bytes.NewReader(archiveOf(t, crafted(outside)[name]...)), target, me)
			})
		})
		t.Run("Restore/"+name, func(t *testing.T) {
			guarded(t, func(target, outside string) {
				require.NoError(t, os.Mkdir(target, 0o700))
				layer := zstd.EncodeTo(nil, archiveOf(t, crafted(outside)[name]...))
				tree := checkpoint.Tree{Dir: target, Cache: t.TempDir()}
				_ = tree.Restore(checkpoint.Snapshot{{ID: "crafted", Size: int64(len(layer))}}, bytes.NewReader(layer))
			})
		})
	}
}

func TestExtractNamesAPathThatLeadsOutside(t *testing.T) {
	err := checkpoint.Extract(bytes.NewReader(archiveOf(t, folder("."), file("../x"))), t.TempDir(), me)
	require.ErrorContains(t, err, `"../x", which leads outside`)
}

func TestExtractDropsSetIDBitsAndDevices(t *testing.T) {
	program, target := file("deep/program"), t.TempDir()
	program.Mode = 0o6755
	archive := archiveOf(t, tar.Header{Typeflag: tar.TypeChar, Name: "device"}, program)
	require.NoError(t, checkpoint.Extract(bytes.NewReader(archive), target, me))
	require.Equal(t, map[string]string{"deep/program": "evil"}, contents(t, target))
	require.Equal(t, fs.FileMode(0o755), look(t, target)["deep/program"].Mode)
}

func TestExtractNeverReplacesAFolder(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("docs/notes", "mine")
	require.ErrorContains(t, checkpoint.Extract(bytes.NewReader(archiveOf(t, file("docs"))), h.Dir, me), "is a folder")
	require.Equal(t, map[string]string{"docs/notes": "mine"}, contents(t, h.Dir))
}

func FuzzExtract(f *testing.F) {
	for name, headers := range crafted("") {
		if !strings.Contains(name, "absolute") { // those need the folder of one run
			f.Add(archiveOf(f, headers...))
		}
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		guarded(t, func(target, _ string) { _ = checkpoint.Extract(bytes.NewReader(archive), target, me) })
	})
}
