package store_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

const shortLimit = 500 * time.Millisecond

// openMockS3 opens an S3 endpoint that serves installation.json, and leaves all else to handle.
func openMockS3(t *testing.T, limit time.Duration, handle http.HandlerFunc) *store.Store {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/installation.json") {
			_, _ = io.WriteString(w, `{"format":1,"id":"mock"}`)
			return
		}
		handle(w, r)
	}))
	// With a small buffer, the client sends no faster than the handler reads.
	server.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if tcp, ok := conn.(*net.TCPConn); ok && state == http.StateNew {
			_ = tcp.SetReadBuffer(256 << 10)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	bucket := testenv.S3At(server.URL)
	bucket.Use(t)
	// On a busy machine, the opening itself can take longer than a short limit.
	var s *store.Store
	testenv.Eventually(t, "the bucket is open", func() bool {
		var err error
		s, err = store.OpenWithLimit(t.Context(), bucket.URL, limit)
		return err == nil
	})
	return s
}

// answerMultipart answers the requests that begin and complete an upload in parts, and reports whether it did.
func answerMultipart(w http.ResponseWriter, r *http.Request) bool {
	if r.Method == http.MethodPost {
		_, _ = io.WriteString(w, `<Result><UploadId>1</UploadId></Result>`)
	}
	return r.Method == http.MethodPost
}

// goSilent begins what it can, so that a call is silenced as late as possible, and says no more
// until the test ends.
func goSilent(t *testing.T, silent func()) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if answerMultipart(w, r) {
			return
		}
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/begun") {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "x")
			_ = http.NewResponseController(w).Flush()
		}
		silent()
		<-t.Context().Done()
	}
}

func saveZeros(ctx context.Context, s *store.Store, size int) error {
	_, err := s.Box("box").SaveLayer(ctx, store.Workspace, "layer", bytes.NewReader(make([]byte, size)))
	return err
}

func verify(ctx context.Context, s *store.Store, layer checkpoint.Layer) error {
	_, err := s.Box("box").Verify(ctx, store.Workspace, checkpoint.Snapshot{layer})
	return err
}

var bucketCalls = map[string]func(context.Context, *store.Store) error{
	"exists": func(ctx context.Context, s *store.Store) error { return s.Ping(ctx) },
	"list":   func(ctx context.Context, s *store.Store) error { return s.SweepOrphans(ctx, 0) },
	"delete": func(ctx context.Context, s *store.Store) error { return s.SetDraining(ctx, "host", false) },
	"write":  func(ctx context.Context, s *store.Store) error { return saveZeros(ctx, s, 100<<20) },
	"close":  func(ctx context.Context, s *store.Store) error { return saveZeros(ctx, s, 1) },
	"copy":   copyLayer,
	"open": func(ctx context.Context, s *store.Store) error {
		return verify(ctx, s, checkpoint.Layer{ID: "layer", Size: 100})
	},
	"read": func(ctx context.Context, s *store.Store) error {
		return verify(ctx, s, checkpoint.Layer{ID: "begun", Size: 100})
	},
}

func requireStalled(t *testing.T, err error) {
	t.Helper()
	require.ErrorContains(t, err, "the bucket did not answer")
	require.NotErrorIs(t, err, store.ErrDamaged)
	require.Empty(t, sandbox.CodeOf(err))
}

func TestEveryCallToASilentBucketFailsAndMayBeRetried(t *testing.T) {
	for name, call := range bucketCalls {
		t.Run(name, func(t *testing.T) {
			s := openMockS3(t, shortLimit, goSilent(t, func() {}))
			requireStalled(t, call(t.Context(), s))
		})
	}
}

func TestEveryCallToASilentBucketCanBeCancelled(t *testing.T) {
	for name, call := range bucketCalls {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			s := openMockS3(t, time.Hour, goSilent(t, cancel))
			require.ErrorIs(t, call(ctx, s), context.Canceled)
		})
	}
}

func TestManyReadsFromASilentBucketDoNotEachWaitInTurn(t *testing.T) {
	const hosts = 200
	var reads atomic.Int32
	s := openMockS3(t, shortLimit, func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("list-type") {
			reads.Add(1)
			<-t.Context().Done()
			return
		}
		const item = `<Contents><Key>hosts/a</Key><LastModified>2020-01-01T00:00:00Z</LastModified></Contents>`
		_, _ = fmt.Fprintf(w, "<ListBucketResult>%s</ListBucketResult>", strings.Repeat(item, hosts))
	})
	_, err := s.Hosts(t.Context())
	requireStalled(t, err)
	require.Less(t, int(reads.Load()), hosts)
}

func TestAFileSystemThatHangsFailsTheCall(t *testing.T) {
	dir := t.TempDir()
	// Opening a pipe that has no writer blocks as a dead network mount does, whatever the context says.
	pipe := filepath.Join(dir, "installation.json")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	_, err := store.OpenWithLimit(t.Context(), "file://"+dir, shortLimit)
	requireStalled(t, err)

	writer, err := os.OpenFile(pipe, os.O_RDWR, 0)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
}

// slowReader pauses before it gives anything.
type slowReader struct{ pause time.Duration }

func (r slowReader) Read([]byte) (int, error) {
	time.Sleep(r.pause)
	return 0, io.EOF
}

// roomyLimit is long enough that a busy machine does not reach it between two steps of a transfer.
const roomyLimit = 2 * time.Second

func TestASlowSourceAndASlowConsumerDoNotCountAgainstTheBucket(t *testing.T) {
	t.Parallel()
	s, err := store.OpenWithLimit(t.Context(), "file://"+t.TempDir(), roomyLimit)
	require.NoError(t, err)
	half := make([]byte, 1<<20)
	source := io.MultiReader(bytes.NewReader(half), slowReader{roomyLimit * 3 / 2}, bytes.NewReader(half))
	layer, err := s.Box("box").SaveLayer(t.Context(), store.Workspace, "layer", source)
	require.NoError(t, err)

	stored := s.Box("box").OpenLayers(t.Context(), store.Workspace, checkpoint.Snapshot{layer})[0]
	content, err := io.ReadAll(io.MultiReader(io.LimitReader(stored, 1), slowReader{roomyLimit * 3 / 2}, stored))
	require.NoError(t, err)
	require.Len(t, content, 2*len(half))
}

func TestAnUploadThatMovesFinishesThoughOneRequestOutlastsTheLimit(t *testing.T) {
	// The driver buffers an object of this size whole, and sends it when it is closed.
	const size = 15 << 20
	var received atomic.Int64
	s := openMockS3(t, roomyLimit, func(_ http.ResponseWriter, r *http.Request) {
		for {
			n, err := io.CopyN(io.Discard, r.Body, size/100)
			received.Add(n)
			if err != nil {
				return
			}
			time.Sleep(roomyLimit / 70)
		}
	})
	require.NoError(t, saveZeros(t.Context(), s, size))
	require.EqualValues(t, size, received.Load())
}
