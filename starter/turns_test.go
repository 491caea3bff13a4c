package starter_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func TestFilesAreNotSentToAWorkerThatDoesNotKnowThem(t *testing.T) {
	t.Parallel()
	worker := &scriptedWorker{handlers: []http.HandlerFunc{badGateway}}
	worker.info.TemporalInProcess = true
	notes := starter.Files(sandbox.File{Name: "notes.txt", Content: []byte("Notes")})
	_, err := worker.client(t).Prompt(t.Context(), sandbox.Ref{Sandbox: "web"}, "Read.", notes)
	require.ErrorContains(t, err, "earlier release")
	require.Empty(t, worker.tried())
}
