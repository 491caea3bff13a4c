package starter_test

import (
	"archive/tar"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func TestIncludeIsRefusedWhereNoFolderIsUploaded(t *testing.T) {
	t.Parallel()
	client := starter.New(starter.Config{})
	for _, repo := range []string{"", "https://example.com/app.git"} {
		spec := sandbox.Spec{Repo: repo, Include: []string{".env"}}
		_, err := client.Create(t.Context(), "web", spec)
		assert.ErrorContains(t, err, "--repo")
		_, err = client.Set(t.Context(), "web", starter.Change{Spec: spec})
		assert.ErrorContains(t, err, "--repo")
	}
	_, err := client.Set(t.Context(), "web", starter.Change{Unset: []string{"include..env"}})
	assert.ErrorContains(t, err, "only with a new upload")
}

func TestANewUploadHonoursTheStoredIncludePatterns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{".gitignore", "stored", "unset", "added", "other"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("*"), 0o600))
	}
	status := func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(sandbox.Sandbox{Spec: sandbox.Spec{Include: []string{"stored", "unset"}}})
	}
	uploaded := make(chan []string, 1)
	refuseUpload := func(w http.ResponseWriter, r *http.Request) {
		var names []string
		archive := tar.NewReader(r.Body)
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			names = append(names, header.Name)
		}
		uploaded <- names
		w.WriteHeader(http.StatusBadRequest)
	}
	worker := &scriptedWorker{handlers: []http.HandlerFunc{status, refuseUpload}}
	_, err := worker.client(t).Set(t.Context(), "web", starter.Change{
		Spec:  sandbox.Spec{Repo: dir, Include: []string{"added"}},
		Unset: []string{"include.unset"},
	})
	require.Error(t, err)
	require.Len(t, uploaded, 1)
	assert.Equal(t, []string{".", "added", "stored"}, <-uploaded)
}
