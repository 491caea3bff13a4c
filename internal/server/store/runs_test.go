package store_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/store"
)

func TestWhatARunLeftIsSweptAfterThirtyDays(t *testing.T) {
	dir := t.TempDir()
	f := open(t, "file://"+dir)
	run := f.Run("run-1", "nightly")
	require.NoError(t, run.Save(t.Context(), store.RunPatch, func(w io.Writer) error {
		_, err := io.WriteString(w, "a patch")
		return err
	}))
	sweepAfter := func(days int) {
		savedAt := time.Now().AddDate(0, 0, -days)
		for _, key := range f.keys("runs/") {
			require.NoError(t, os.Chtimes(filepath.Join(dir, key), savedAt, savedAt))
		}
		require.NoError(t, f.SweepOrphans(t.Context(), 0))
	}

	sweepAfter(29)
	patch, err := run.Open(t.Context(), store.RunPatch)
	require.NoError(t, err)
	require.NoError(t, patch.Close())

	sweepAfter(31)
	_, err = run.Open(t.Context(), store.RunPatch)
	require.ErrorIs(t, err, store.ErrNoRun)
}
