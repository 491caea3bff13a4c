package engine

import (
	"archive/tar"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
)

// writtenFiles is a turn that made empty files in a project with a .gitignore.
func writtenFiles(count int, prefix, rules string) guestapi.Changed {
	changed := guestapi.Changed{Known: true, GitFiles: map[changes.Path][]byte{".gitignore": []byte(rules)}}
	for i := range count {
		changed.Written = append(changed.Written, changes.Path(prefix+strconv.Itoa(i)))
	}
	return changed
}

func countAsListed(t *testing.T, changed guestapi.Changed) (int, error) {
	t.Helper()
	mux := http.NewServeMux()
	guestapi.ListChanged.Handle(mux, func(_ context.Context, _ guestapi.ChangedInput, _ io.Reader, w io.Writer) error {
		return json.NewEncoder(w).Encode(changed)
	})
	return countWithGuest(t.Context(), guestThatServes(t, mux), records.Checkpoint{})
}

func countAsStored(t *testing.T, changed guestapi.Changed) (int, error) {
	t.Helper()
	bucket, err := store.Open(t.Context(), "file://"+t.TempDir())
	require.NoError(t, err)
	box := bucket.Box("box")
	files := maps.Clone(changed.GitFiles)
	mux := http.NewServeMux()
	guestapi.Pack.Handle(mux, func(_ context.Context, _ guestapi.PackInput, _ io.Reader, output io.Writer) error {
		_ = json.NewEncoder(output).Encode(guestapi.Packed{})
		layer, _ := zstd.NewWriter(output, zstd.WithWindowSize(64<<10))
		archive := tar.NewWriter(layer)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			_ = archive.WriteHeader(&tar.Header{Name: "project/" + string(name), Size: int64(len(files[name]))})
			_, _ = archive.Write(files[name])
		}
		_ = archive.Close()
		return layer.Close()
	})
	guest := guestThatServes(t, mux)
	before, err := pack(t.Context(), guest, box, guestapi.Tree{}, nil)
	require.NoError(t, err)
	for _, name := range changed.Written {
		files[name] = nil
	}
	after, err := pack(t.Context(), guest, box, guestapi.Tree{}, nil)
	require.NoError(t, err)
	taken := records.Checkpoint{Before: before.layers}
	taken.Layers = after.layers
	return countInBucket(t.Context(), box, taken)
}

func TestCountingChangedFilesGivesUpEarly(t *testing.T) {
	for name, count := range map[string]func(*testing.T, guestapi.Changed) (int, error){
		"listed": countAsListed,
		"stored": countAsStored,
	} {
		t.Run(name, func(t *testing.T) {
			counted, err := count(t, writtenFiles(1000, "f", strings.Repeat("*.log\n", 300)+"f7\n"))
			require.NoError(t, err)
			require.Equal(t, 999, counted)

			for limit, changed := range map[string]guestapi.Changed{
				"pairs of a path":   writtenFiles(100, "f", strings.Repeat("x\n", 100_000)),
				"bytes of rules":    writtenFiles(1, "f", strings.Repeat("x", 300_000)),
				"files and folders": writtenFiles(100_001, "f", ""),
				"bytes in one path": writtenFiles(1, strings.Repeat("f", 5000), ""),
			} {
				_, err := count(t, changed)
				assert.ErrorContains(t, err, limit)
			}
		})
	}
	_, err := countAsListed(t, writtenFiles(2500, strings.Repeat("f", 4000), ""))
	require.ErrorContains(t, err, "a message is over the limit")
}
