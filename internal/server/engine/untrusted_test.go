package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

func guestThatServes(t *testing.T, mux *http.ServeMux) *guestapi.Client {
	t.Helper()
	near, far := net.Pipe()
	go func() { _ = guestapi.Serve(far, mux) }()
	guest, err := guestapi.NewClient(near)
	require.NoError(t, err)
	t.Cleanup(func() { guest.Close() })
	return guest
}

// packFrom takes a session blob from a guest that sends whatever it likes.
func packFrom(t *testing.T, head guestapi.Packed, entry tar.Header) (store.Box, checkpoint.Snapshot, error) {
	t.Helper()
	mux := http.NewServeMux()
	guestapi.Pack.Handle(mux, func(_ context.Context, _ guestapi.PackInput, _ io.Reader, output io.Writer) error {
		_ = json.NewEncoder(output).Encode(head)
		layer, _ := zstd.NewWriter(output)
		archive := tar.NewWriter(layer)
		_ = archive.WriteHeader(&entry)
		_ = archive.Close()
		return layer.Close()
	})
	guest := guestThatServes(t, mux)
	bucket, err := store.Open(t.Context(), "file://"+t.TempDir())
	require.NoError(t, err)
	tree := guestapi.Tree{Conversation: "c", SessionFiles: []string{"projects/**"}}
	packed, err := pack(t.Context(), guest, bucket.Box("box"), tree, nil)
	return bucket.Box("box"), packed.layers, err
}

func TestTheWorkerStoresOnlySessionFilesWhateverAGuestSends(t *testing.T) {
	for name, entry := range map[string]tar.Header{
		"a login":               {Name: "projects/.credentials.json"},
		"a file off the list":   {Name: "settings.json"},
		"a link":                {Name: "projects/a.jsonl", Typeflag: tar.TypeSymlink, Linkname: "../auth.json"},
		"a path that leads out": {Name: "projects/../auth.txt"},
	} {
		box, layers, err := packFrom(t, guestapi.Packed{}, entry)
		require.ErrorContains(t, err, "no session file", name)
		_, err = box.Verify(t.Context(), store.Sessions, checkpoint.Snapshot{{ID: layers[0].ID, Size: 1}})
		require.ErrorContains(t, err, "is missing", name)
	}
	_, _, err := packFrom(t, guestapi.Packed{}, tar.Header{Name: "projects/a.jsonl"})
	require.NoError(t, err)
	_, _, err = packFrom(t, guestapi.Packed{Keep: 3}, tar.Header{Name: "projects/a.jsonl"})
	require.ErrorContains(t, err, "wrongly")
}

// endless repeats a text forever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestAJournalThatFloodsIsCutOff(t *testing.T) {
	if testing.Short() {
		t.Skip("it parses 128 MiB")
	}
	partOfALine := strings.Repeat("x", 4096)
	largeEvent := `{"kind":"message","text":"` + strings.Repeat("x", 1<<20) + `"}` + "\n"
	for _, flood := range []string{partOfALine, largeEvent} {
		err := ReadEvents(&endless{text: flood}, func(sandbox.Event) error { return nil })
		require.NotEmpty(t, sandbox.CodeOf(err))
	}
}

func FuzzReadEvents(f *testing.F) {
	f.Add([]byte(`{"seq":7,"kind":"prompt","text":"hi"}` + "\n" + `{"kind":"end"}` + "\n"))
	f.Add([]byte(`{"kind":"tool","tool":3}`))
	f.Fuzz(func(t *testing.T, journal []byte) {
		var last sandbox.Event
		err := ReadEvents(bytes.NewReader(journal), func(event sandbox.Event) error {
			require.Equal(t, last.Seq+1, event.Seq)
			last = event
			return nil
		})
		require.Equal(t, last.Kind == sandbox.EventEnd, err == nil)
		require.Equal(t, err != nil, sandbox.CodeOf(err) != "", "no journal is worth reading again")
	})
}
