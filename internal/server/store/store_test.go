package store_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

func installationKeepsItsID(t *testing.T, f fixture) {
	require.NotEmpty(t, f.Installation())
	require.Equal(t, f.Installation(), open(t, f.url).Installation())
}

func highestStampWins(t *testing.T, f fixture) {
	record, _ := f.create("web")
	highest := record.Stamp
	for _, stamp := range []records.Stamp{
		{Epoch: 9, Seq: 9}, {Epoch: 9, Seq: 10}, {Epoch: 9, Seq: 2}, {Epoch: 10}, {Epoch: 9, Seq: 999}, {Epoch: 1},
	} {
		record.Stamp = stamp
		require.NoError(t, f.SaveSandbox(t.Context(), record))
		highest = slices.MaxFunc([]records.Stamp{highest, stamp}, records.Stamp.Compare)
		found, err := f.FindSandbox(t.Context(), "web")
		require.NoError(t, err)
		require.Equal(t, highest, found.Stamp)
	}
	record.Stamp = records.Stamp{Epoch: 11}
	require.NoError(t, f.SaveSandbox(t.Context(), record))
	require.Len(t, f.keys("sandboxes/"), 1, "superseded versions are removed")
}

func removedStaysRemoved(t *testing.T, f fixture) {
	_, box := f.create("web")
	for _, c := range []records.Conversation{
		{ID: "gone", Name: "gone", Stamp: records.Stamp{Epoch: 3}, Removed: true},
		{ID: "gone", Name: "gone", Stamp: records.Stamp{Epoch: 2}},
		{ID: "gone-not", Name: "gone-not", Stamp: records.Stamp{Epoch: 5}, Turns: 2},
		{ID: "gone-not", Name: "gone-not", Stamp: records.Stamp{Epoch: 4}, Turns: 1},
	} {
		require.NoError(t, box.SaveConversation(t.Context(), c))
	}
	all, err := box.Conversations(t.Context())
	require.NoError(t, err)
	want := records.Conversation{ID: "gone-not", Name: "gone-not", Stamp: records.Stamp{Epoch: 5}, Turns: 2}
	require.Equal(t, []records.Conversation{want}, all)
}

func checkpointAt(at time.Time, cause sandbox.Cause, layers checkpoint.Snapshot) records.Checkpoint {
	return records.Checkpoint{
		Checkpoint: sandbox.Checkpoint{ID: records.CheckpointID(at), CreatedAt: at.UTC(), Cause: cause},
		Layers:     layers,
	}
}

func listingsArePaged(t *testing.T, f fixture) {
	record, box := f.create("web")
	var want []records.Checkpoint
	var group errgroup.Group
	group.SetLimit(16)
	for i := range int64(1010) {
		c := checkpointAt(time.Unix(1e9+i, 0), sandbox.CauseTurn, checkpoint.Snapshot{{ID: "layer"}})
		want = append(want, c)
		group.Go(func() error { return box.SaveCheckpoint(t.Context(), c) })
	}
	require.NoError(t, group.Wait())

	all, err := box.Checkpoints(t.Context())
	require.NoError(t, err)
	require.Equal(t, want, all)
	var newest []records.Checkpoint
	require.NoError(t, box.EachResumableCheckpoint(t.Context(), record, func(c records.Checkpoint) (bool, error) {
		newest = slices.Insert(newest, 0, c)
		return len(newest) < 30, nil
	}))
	require.Equal(t, want[len(want)-30:], newest)
	require.NoError(t, f.Erase(t.Context(), record, time.Now()))
	require.Empty(t, f.keys("sandboxes/"))
}

// multipart is more than one part on S3 and on GCS.
const multipart = 20<<20 + 1

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func largeLayerComesBack(t *testing.T, f fixture) {
	layer, err := f.Box("from").SaveLayer(t.Context(), store.Workspace, "large", noise(multipart))
	require.NoError(t, err)
	require.EqualValues(t, multipart, layer.Size)
	require.NoError(t, f.Box("to").Copy(t.Context(), f.Box("from"), store.Workspace, "large"))
	got, err := io.ReadAll(f.Box("to").OpenLayers(t.Context(), store.Workspace, checkpoint.Snapshot{layer})[0])
	require.NoError(t, err)
	want, _ := io.ReadAll(noise(multipart))
	require.True(t, slices.Equal(want, got), "the layer differs")
}

func failedLayerIsNotStored(t *testing.T, f fixture) {
	for _, size := range []int64{0, 10, multipart} {
		for _, cut := range []error{os.ErrClosed, io.ErrUnexpectedEOF} {
			source := io.MultiReader(noise(size), iotest.ErrReader(cut))
			_, err := f.Box("box").SaveLayer(t.Context(), store.Workspace, "cut", source)
			require.ErrorIs(t, err, cut)
			require.Empty(t, f.keys("sandboxes/"), "after %d bytes", size)
		}
	}
}

func damageIsFound(t *testing.T, f fixture) {
	const key = "sandboxes/box/workspace/upper"
	box := f.Box("box")
	for name, damage := range map[string]func(){
		"changed":   func() { f.overwrite(key, "uPper") },
		"truncated": func() { f.overwrite(key, "upp") },
		"emptied":   func() { f.overwrite(key, "") },
		"missing":   func() { require.NoError(t, f.raw.Delete(t.Context(), key)) },
	} {
		snapshot := slices.Concat(f.layer(box, store.Workspace, "lower"), f.layer(box, store.Workspace, "upper"))
		whole, err := box.Verify(t.Context(), store.Workspace, snapshot)
		require.NoError(t, err)
		require.Equal(t, 2, whole)

		damage()
		whole, err = box.Verify(t.Context(), store.Workspace, snapshot)
		require.ErrorIs(t, err, store.ErrDamaged, name)
		require.Equal(t, 1, whole, name)
	}
	require.NoError(t, box.SaveSetupLog(t.Context(), "silent", strings.NewReader("")))
	_, err := store.ReadAll(box.Open(t.Context(), store.SetupLogs, "silent"))
	require.NoError(t, err, "a blob with nothing in it is whole")
	for _, content := range []string{"not what was stored", ""} {
		id, err := box.SaveEvents(t.Context(), []sandbox.Event{{Kind: sandbox.EventPrompt, Text: "hello"}})
		require.NoError(t, err)
		f.overwrite("sandboxes/box/transcripts/"+id, content)
		_, err = box.TurnWithEvents(t.Context(), records.Turn{Transcript: id})
		require.ErrorIs(t, err, store.ErrDamaged, "a transcript that holds %q", content)
	}
}

func damagedRecordGivesWay(t *testing.T, f fixture) {
	record, box := f.create("web")
	older := checkpointAt(time.Unix(1, 0), sandbox.CauseTurn, f.layer(box, store.Workspace, "layer"))
	require.NoError(t, box.SaveCheckpoint(t.Context(), older))
	require.NoError(t, box.SaveCheckpoint(t.Context(), checkpointAt(time.Unix(2, 0), sandbox.CauseTurn, older.Layers)))
	f.overwrite(f.keys("sandboxes/id-web/checkpoints/")[0], `{"format":1,"id":`)
	newest, err := box.NewestCheckpoint(t.Context(), record)
	require.NoError(t, err)
	require.Equal(t, older, newest)
}

func newerFormatIsRefused(t *testing.T, f fixture) {
	const newer = `{"format":3,"id":{"now":"an object"}}`
	const refusal = "has format 3, and this respawn reads up to 2: upgrade respawn"
	f.create("old")
	f.create("web")
	f.overwrite(f.keys("sandboxes/id-web/records/")[0], newer)
	_, err := f.FindSandbox(t.Context(), "web")
	require.ErrorContains(t, err, refusal)
	require.NotErrorIs(t, err, store.ErrDamaged)

	all, err := f.Sandboxes(t.Context())
	require.NoError(t, err)
	require.Len(t, all, 2)
	require.Equal(t, sandbox.Running, all[0].State, "one record hides no other")
	require.Equal(t, "web", all[1].Name)
	require.Contains(t, all[1].Error, refusal)

	f.overwrite("installation.json", newer)
	_, err = store.Open(t.Context(), f.url)
	require.ErrorContains(t, err, refusal)
}

func typedTextStaysOutOfKeys(t *testing.T, f fixture) {
	ctx, box := t.Context(), f.Box("box")
	for _, typed := range []string{"typed", "../typed", "/typed/..", "TYPED\n\x00?#%2f", strings.Repeat("typed", 300)} {
		record := records.Sandbox{ID: records.NewID(), Name: typed}
		require.NoError(t, f.SaveSandbox(ctx, record))
		require.NoError(t, f.Claim(ctx, record))
		require.NoError(t, f.SaveHost(ctx, records.Host{Name: typed}))
		require.NoError(t, f.SetDraining(ctx, typed, true))
		require.NoError(t, store.SaveReceipt(ctx, box, typed, records.Receipt[string]{Result: typed}))
		_, err := f.Upload(ctx, typed, strings.NewReader("content"))
		require.NoError(t, err)

		found, err := f.FindSandbox(ctx, typed)
		require.NoError(t, err)
		require.Equal(t, record.ID, found.ID)
		receipt, err := store.FindReceipt[string](ctx, box, typed)
		require.NoError(t, err)
		require.Equal(t, typed, receipt.Result)
	}
	f.layer(f.Box("../typed"), store.Workspace, "../../typed")
	for _, key := range f.keys("") {
		require.NotContains(t, strings.ToLower(key), "typed")
	}
	_, err := f.OpenUpload(ctx, "typed", "../../installation.json")
	require.Equal(t, sandbox.CodeNotFound, sandbox.CodeOf(err))
}

// requireUnreachable checks that every call fails with an error that is worth another try.
func requireUnreachable(t *testing.T, s *store.Store) {
	ctx, box := t.Context(), s.Box("id-web")
	for name, err := range map[string]error{
		"Ping":          s.Ping(ctx),
		"Save":          s.SaveSandbox(ctx, records.Sandbox{ID: "id-web"}),
		"Erase":         s.Erase(ctx, records.Sandbox{ID: "id-web"}, time.Now()),
		"SweepOrphans":  s.SweepOrphans(ctx, 0),
		"Find":          errorOf(s.FindSandbox(ctx, "web")),
		"All":           errorOf(s.Sandboxes(ctx)),
		"Host":          errorOf(s.Host(ctx, "host")),
		"OpenUpload":    errorOf(s.OpenUpload(ctx, "web", "sum")),
		"Record":        errorOf(box.Record(ctx)),
		"Conversations": errorOf(box.Conversations(ctx)),
		"Checkpoint":    errorOf(box.Checkpoint(ctx, "id")),
		"Newest":        errorOf(box.NewestCheckpoint(ctx, records.Sandbox{})),
		"Verify":        errorOf(box.Verify(ctx, store.Sessions, checkpoint.Snapshot{{ID: "layer", Size: 1}})),
		"FindReceipt":   errorOf(store.FindReceipt[string](ctx, box, "request")),
	} {
		assert.Error(t, err, name)
		assert.Empty(t, sandbox.CodeOf(err), "%s: %v", name, err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestAFolderThatHasGoneIsUnreachableAndNotEmpty(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mount")
	f := open(t, "file://"+dir)
	f.create("web")
	require.NoError(t, os.Rename(dir, dir+".away"))
	requireUnreachable(t, f.Store)
	require.NoDirExists(t, dir)
}

func TestAServerThatRefusesIsUnreachableAndNotEmpty(t *testing.T) {
	for name, status := range map[string]int{
		"the keys are revoked":  http.StatusForbidden,
		"the bucket is deleted": http.StatusNotFound,
	} {
		var refusing atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if refusing.Load() {
				w.WriteHeader(status)
				return
			}
			_, _ = io.WriteString(w, `{"format":1,"id":"abcdefgh"}`)
		}))
		defer server.Close()
		buckets := map[string]testenv.Bucket{"s3": testenv.S3At(server.URL), "gs": testenv.GCSAt(server.URL)}
		for scheme, bucket := range buckets {
			t.Run(scheme+"/"+name, func(t *testing.T) {
				bucket.Use(t)
				refusing.Store(false)
				f := open(t, bucket.URL)
				refusing.Store(true)
				requireUnreachable(t, f.Store)
			})
		}
	}
}
