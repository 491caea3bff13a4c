package engine

import (
	"archive/tar"
	"context"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

func guestThatReads(t *testing.T, format checkpoint.Format) *guestapi.Client {
	mux := http.NewServeMux()
	guestapi.GetStatus.Handle(mux, func(context.Context, guestapi.None) (guestapi.Status, error) {
		return guestapi.Status{LayerFormat: format}, nil
	})
	near, far := net.Pipe()
	go func() { _ = guestapi.Serve(far, mux) }()
	guest, err := guestapi.NewClient(near)
	require.NoError(t, err)
	t.Cleanup(func() { _ = guest.Close() })
	return guest
}

func TestAGuestIsRefusedOnlyTheLayersThatItCannotRead(t *testing.T) {
	released := guestThatReads(t, checkpoint.FormatPlain)
	layers := checkpoint.Snapshot{{ID: "plain"}, {ID: "pieces", Format: checkpoint.FormatPieces}}
	require.NoError(t, checkGuestReads(t.Context(), released, layers[:1]))
	require.NoError(t, checkGuestReads(t.Context(), guestThatReads(t, checkpoint.NewestFormat), layers))

	err := checkGuestReads(t.Context(), released, layers)
	require.ErrorContains(t, err, "respawn recycle")
	require.Equal(t, sandbox.CodeFailed, sandbox.CodeOf(err))
}

func TestASessionBlobOfANewerFormatIsRefused(t *testing.T) {
	_, _, err := packFrom(t, guestapi.Packed{Format: checkpoint.FormatPieces}, tar.Header{Name: "projects/a.jsonl"})
	require.ErrorContains(t, err, "wrongly")
}
