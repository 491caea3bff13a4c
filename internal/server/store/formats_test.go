package store_test

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

func (f fixture) requireFormat(prefix, format string) {
	f.t.Helper()
	content, err := f.raw.ReadAll(f.t.Context(), f.keys(prefix)[0])
	require.NoError(f.t, err)
	require.True(f.t, bytes.HasPrefix(content, []byte(`{"format":`+format+",")), "%s", content)
}

func TestOnlyAnObjectThatUsesSomethingNewIsOfFormatTwo(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	record, box := f.create("web")
	f.requireFormat("sandboxes/id-web/records/", "1")
	record.Intent = &records.Intent{Swap: &records.Swap{}}
	record.Stamp.Epoch++
	require.NoError(t, f.SaveSandbox(t.Context(), record))
	f.requireFormat("sandboxes/id-web/records/", "2")
	record.Intent = nil
	record.Install = &records.Install{ID: "shared"}
	record.Stamp.Epoch++
	require.NoError(t, f.SaveSandbox(t.Context(), record))
	f.requireFormat("sandboxes/id-web/records/", "2")

	layers := map[checkpoint.Layer]string{
		{ID: "plain"}: "1",
		{ID: "pieces", Format: checkpoint.FormatPieces}: "2",
		{ID: "install", Install: "shared"}:              "2",
	}
	for layer, format := range layers {
		snapshot := checkpoint.Snapshot{layer}
		for _, c := range []records.Checkpoint{
			{Layers: snapshot},
			{Before: snapshot},
			{Lineage: records.Lineage{Start: snapshot}},
			{Lineage: records.Lineage{Branchings: []records.Point{{Layers: snapshot}}}},
		} {
			c.Checkpoint = sandbox.Checkpoint{ID: records.CheckpointID(time.Unix(1000, 0))}
			require.NoError(t, box.SaveCheckpoint(t.Context(), c))
			f.requireFormat("sandboxes/id-web/checkpoints/", format)
		}
	}
}

func TestARecordIsOfFormatTwoOnlyWhileItHasADisk(t *testing.T) {
	withDisk := records.Settings{Spec: sandbox.Spec{Disk: 50 << 30}}
	f := open(t, "file://"+t.TempDir())
	record, _ := f.create("web")
	for _, c := range []struct {
		settings records.Settings
		pending  *records.Settings
		format   string
	}{
		{pending: &withDisk, format: "2"},
		{settings: withDisk, format: "2"},
		{settings: withDisk, pending: &records.Settings{}, format: "2"},
		{format: "1"},
	} {
		record.Settings = c.settings
		record.Pending = c.pending
		record.Stamp.Epoch++
		require.NoError(t, f.SaveSandbox(t.Context(), record))
		f.requireFormat("sandboxes/id-web/records/", c.format)
	}
}

func packLayer(t *testing.T, tree checkpoint.Tree, base checkpoint.Snapshot, id string) *bytes.Reader {
	plan, err := tree.Plan(base)
	require.NoError(t, err)
	defer plan.Close()
	var layer bytes.Buffer
	require.NoError(t, plan.Write(&layer, id))
	return bytes.NewReader(layer.Bytes())
}

func filesIn(t *testing.T, open checkpoint.Opener, snapshot checkpoint.Snapshot) map[string]string {
	files := map[string]string{}
	require.NoError(t, checkpoint.EachEntry(open, snapshot, func(header *tar.Header, content io.Reader) error {
		text, err := io.ReadAll(content)
		if header.Typeflag == tar.TypeReg {
			files[header.Name] = string(text)
		}
		return err
	}))
	return files
}

func TestAComparisonReadsAnInstallOnlyForWhatWasMovedOutOfIt(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	_, box := f.create("web")
	ctx := t.Context()
	tree := checkpoint.Tree{Dir: t.TempDir(), Cache: t.TempDir(), Format: checkpoint.NewestFormat}
	library := strings.Repeat("installed", 100)
	for name, content := range map[string]string{".gitignore": "lib", "lib": library} {
		require.NoError(t, os.WriteFile(filepath.Join(tree.Dir, name), []byte(content), 0o644))
	}
	const id = "key-time"
	install, err := f.SaveInstallLayer(ctx, id, store.InstalledWorkspace, packLayer(t, tree, nil, id+"-workspace"))
	require.NoError(t, err)
	base := checkpoint.Snapshot{install}
	require.Empty(t, filesIn(t, box.ProjectOpener(ctx), base), "a missing outline counts as empty")
	require.Len(t, filesIn(t, box.Opener(ctx), base), 2)

	var outline bytes.Buffer
	isIgnoreFile := func(header *tar.Header) bool { return header.Name == ".gitignore" }
	drain := func(_ *tar.Header, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	}
	stored := box.OpenLayers(ctx, store.Workspace, base)[0]
	require.NoError(t, checkpoint.WriteOutline(&outline, stored, isIgnoreFile, drain))
	require.NoError(t, f.SaveInstallOutline(ctx, id, &outline))

	require.NoError(t, os.Rename(filepath.Join(tree.Dir, "lib"), filepath.Join(tree.Dir, "moved")))
	moved, err := box.SaveLayer(ctx, store.Workspace, "moved", packLayer(t, tree, base, "moved"))
	require.NoError(t, err)
	want := map[string]string{".gitignore": "lib", "moved": library}
	require.Equal(t, want, filesIn(t, box.ProjectOpener(ctx), checkpoint.Snapshot{install, moved}))

	base[0].SHA256 = "so that any reading of it fails"
	require.Equal(t, map[string]string{".gitignore": "lib"}, filesIn(t, box.ProjectOpener(ctx), base))
}
