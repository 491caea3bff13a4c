package store_test

import (
	"bytes"
	"math"
	"net/http"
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

const (
	// installSize dwarfs an install's record.
	installSize = 10_000
	noLimit     = math.MaxInt64
	pastItsTime = records.InstallLifetime + time.Hour
)

// addInstall stores an install that was made some time ago. Only in a folder do its objects look that old.
func (f fixture) addInstall(key string, age time.Duration) records.Install {
	ctx := f.t.Context()
	madeAt := time.Now().Add(-age).UTC()
	install := records.Install{ID: records.InstallID(key, madeAt), CreatedAt: madeAt}
	var err error
	content := bytes.NewReader(make([]byte, installSize))
	install.Workspace, err = f.SaveInstallLayer(ctx, install.ID, store.InstalledWorkspace, content)
	require.NoError(f.t, err)
	require.NoError(f.t, f.SaveInstall(ctx, install))
	f.backdate("installs/"+key+"/"+install.ID+"/", age)
	return install
}

func (f fixture) backdate(prefix string, age time.Duration) {
	dir, isFolder := strings.CutPrefix(f.url, "file://")
	if !isFolder {
		return
	}
	then := time.Now().Add(-age)
	for _, key := range f.keys(prefix) {
		require.NoError(f.t, os.Chtimes(filepath.Join(dir, key), then, then))
	}
}

// addHalfWritten stores an install that has no record.
func (f fixture) addHalfWritten(key string) records.Install {
	install := records.Install{ID: records.InstallID(key, time.Now())}
	content := bytes.NewReader(make([]byte, installSize))
	_, err := f.SaveInstallLayer(f.t.Context(), install.ID, store.InstalledWorkspace, content)
	require.NoError(f.t, err)
	return install
}

func (f fixture) storedInstalls() []store.StoredInstall {
	stored, err := f.StoredInstalls(f.t.Context())
	require.NoError(f.t, err)
	return stored
}

func (f fixture) requireInstalls(want ...records.Install) {
	f.t.Helper()
	var wantIDs, ids []string
	for _, install := range want {
		wantIDs = append(wantIDs, install.ID)
	}
	for _, install := range f.storedInstalls() {
		ids = append(ids, install.ID)
	}
	require.ElementsMatch(f.t, wantIDs, ids)
}

func (f fixture) newestInstall(key string) *records.Install {
	install, err := f.NewestInstall(f.t.Context(), key)
	require.NoError(f.t, err)
	return install
}

func evictionSparesOnlyPinned(t *testing.T, f fixture) {
	_, box := f.create("web")
	pinned := []records.Install{
		f.addInstall("a", time.Hour),
		f.addInstall("a", 0),
		f.addInstall("expired", pastItsTime),
		f.addHalfWritten("half"),
	}
	for _, install := range pinned {
		require.NoError(t, box.PinInstall(t.Context(), install.ID))
	}
	want := f.keys("installs/")
	f.addInstall("unpinned", 0)

	require.NoError(t, f.EvictInstalls(t.Context(), 0))
	require.Equal(t, want, f.keys("installs/"))
	require.Equal(t, []string{"id-web"}, f.storedInstalls()[0].PinnedBy)
}

func TestInstallsThatNoNewSandboxWouldGetAreEvictedWithinAnyLimit(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	f.addInstall("a", 2*time.Hour)
	newest := f.addInstall("a", time.Hour)
	f.addHalfWritten("a")
	f.addInstall("b", pastItsTime)

	require.NoError(t, f.EvictInstalls(t.Context(), noLimit))
	f.requireInstalls(newest)
}

func TestTheOldestInstallsAreEvictedDownToTheLimit(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	_, box := f.create("web")
	pinned := f.addInstall("e", 5*time.Hour)
	require.NoError(t, box.PinInstall(t.Context(), pinned.ID))
	f.addInstall("d", 4*time.Hour)
	older := f.addInstall("c", 3*time.Hour)
	newer := f.addInstall("b", 2*time.Hour)
	f.addHalfWritten("a")

	require.NoError(t, f.MakeRoomInCache(t.Context(), 5.5*installSize))
	require.Len(t, f.storedInstalls(), 5, "a cache within its limit is left alone")
	require.NoError(t, f.MakeRoomInCache(t.Context(), 3.5*installSize))
	f.requireInstalls(pinned, older, newer)
	require.NoError(t, f.MakeRoomInCache(t.Context(), 2.5*installSize))
	f.requireInstalls(pinned, newer)
}

func TestAnInstallThatIsPinnedDuringItsEvictionKeepsItsLayers(t *testing.T) {
	f, front := openGCSBehindProxy(t)
	_, box := f.create("web")
	install := f.addInstall("a", 0)
	front.set(func(w http.ResponseWriter, r *http.Request) bool {
		isUncaching := r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "install.json")
		if isUncaching && box.PinInstall(r.Context(), install.ID) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return true
		}
		return false
	})

	require.NoError(t, f.EvictInstalls(t.Context(), 0))
	require.Nil(t, f.newestInstall("a"))
	_, err := box.Verify(t.Context(), store.Workspace, checkpoint.Snapshot{install.Workspace})
	require.NoError(t, err)
}

func TestNothingIsEvictedWhileTheFolderWithAPinIsAway(t *testing.T) {
	for _, folder := range []string{"sandboxes", "sandboxes/id-web"} {
		dir := t.TempDir()
		f := open(t, "file://"+dir)
		_, box := f.create("web")
		require.NoError(t, box.PinInstall(t.Context(), f.addInstall("a", pastItsTime).ID))
		want := f.keys("installs/")

		require.NoError(t, os.Rename(filepath.Join(dir, folder), filepath.Join(dir, "away")))
		require.NoError(t, f.EvictInstalls(t.Context(), 0))
		require.Equal(t, want, f.keys("installs/"), folder)
	}
}

func TestAStrayFileIsNoInstall(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	install := f.addInstall("a", 0)
	f.overwrite("installs/.DS_Store", "x")
	f.overwrite("installs/a/.DS_Store", "x")
	f.requireInstalls(install)
}

func TestANewSandboxGetsTheNewestWholeInstallUntilItExpires(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	f.addInstall("a", 2*time.Hour)
	newest := f.addInstall("a", time.Hour)
	f.addHalfWritten("a")
	f.addInstall("expired", pastItsTime)

	require.Equal(t, &newest, f.newestInstall("a"))
	require.Nil(t, f.newestInstall("expired"))
	require.Nil(t, f.newestInstall("absent"))
	f.overwrite("installs/a/"+newest.ID+"/install.json", "damaged")
	require.Nil(t, f.newestInstall("a"), "what a damaged one superseded does not come back")
}

func TestAHintIsKeptUntilItIsForgottenOrOld(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	ctx := t.Context()
	for _, hint := range []string{"kept", "forgotten", "old"} {
		require.NoError(t, f.SaveInstallHint(ctx, hint, "key"))
	}
	require.NoError(t, f.SaveInstallHint(ctx, "forgotten", ""))
	f.backdate("install-hints/old", pastItsTime)
	require.NoError(t, f.EvictInstalls(ctx, noLimit))

	for hint, want := range map[string]string{"kept": "key", "forgotten": "", "old": ""} {
		key, err := f.InstallHint(ctx, hint)
		require.NoError(t, err)
		require.Equal(t, want, key, hint)
	}
}

func TestTidyingDropsOnlyThePinsThatNothingRefersTo(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	ctx := t.Context()
	record, box := f.create("web")
	ofRecord, ofCheckpoint, unused := f.addInstall("a", 0), f.addInstall("b", 0), f.addInstall("c", 0)
	for _, install := range []records.Install{ofRecord, ofCheckpoint, unused} {
		require.NoError(t, box.PinInstall(ctx, install.ID))
	}
	record.Install = &ofRecord
	layers := checkpoint.Snapshot{ofCheckpoint.Workspace}
	require.NoError(t, box.SaveCheckpoint(ctx, checkpointAt(time.Now(), sandbox.CauseTurn, layers)))

	for range 2 {
		require.NoError(t, box.Tidy(ctx, record, store.TidyOptions{SpareSince: later()}))
	}
	require.NoError(t, f.EvictInstalls(ctx, 0))
	f.requireInstalls(ofRecord, ofCheckpoint)
}

func TestAForkPinsItsParentsInstallAndDoesNotCopyIt(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	ctx := t.Context()
	parentRecord, parent := f.create("web")
	_, fork := f.create("fork")
	install := f.addInstall("a", 0)
	own := f.layer(parent, store.Workspace, "own")
	source := checkpointAt(time.Now(), sandbox.CauseTurn, checkpoint.Snapshot{install.Workspace, own[0]})

	require.NoError(t, fork.CopyCheckpoint(ctx, parent, source))
	require.Equal(t, []string{"sandboxes/id-fork/workspace/own"}, f.keys("sandboxes/id-fork/workspace/"))
	require.NoError(t, f.Erase(ctx, parentRecord, later()))
	require.NoError(t, f.EvictInstalls(ctx, 0))

	copied, err := fork.Checkpoint(ctx, source.ID)
	require.NoError(t, err)
	require.Equal(t, own.Size(), copied.Bytes)
	whole, err := fork.Verify(ctx, store.Workspace, copied.Layers)
	require.NoError(t, err)
	require.Equal(t, 2, whole)
}

func TestAnInstallThatWasReplacedDoesNotComeBack(t *testing.T) {
	f := open(t, "file://"+t.TempDir())
	f.addInstall("key", time.Hour)
	replacement := f.addInstall("key", time.Minute)
	require.NoError(t, f.Uncache(t.Context(), records.InstallID("key", time.Now())))
	require.Equal(t, replacement.ID, f.newestInstall("key").ID, "one that was never stored replaces nothing")
	require.NoError(t, f.Uncache(t.Context(), replacement.ID))
	require.Nil(t, f.newestInstall("key"))
}
