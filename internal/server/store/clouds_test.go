package store_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// interceptor may answer a request in the store's place, and reports whether it did.
type interceptor func(http.ResponseWriter, *http.Request) bool

// proxy stands in front of an object store.
type proxy struct {
	url       string
	intercept atomic.Pointer[interceptor]
}

func (p *proxy) set(intercept interceptor) { p.intercept.Store(&intercept) }

func startProxy(t *testing.T, endpoint string) *proxy {
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	p := &proxy{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := p.intercept.Load(); intercept != nil && (*intercept)(w, r) {
			return
		}
		if r.Header.Get("Authorization") == "" {
			r.Host = target.Host // A signed request must keep the host that it was signed for.
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func openGCSBehindProxy(t *testing.T) (fixture, *proxy) {
	testenv.GCS(t).Use(t)
	front := startProxy(t, "http://"+os.Getenv("STORAGE_EMULATOR_HOST"))
	bucket := testenv.GCSAt(front.url)
	bucket.Use(t)
	return open(t, bucket.URL), front
}

func TestWhatGCSForbidsIsNeverTakenForMissing(t *testing.T) {
	f, front := openGCSBehindProxy(t)
	ctx := t.Context()
	_, box := f.create("web")
	require.NoError(t, store.SaveReceipt(ctx, box, "request", records.Receipt[int]{}))
	require.NoError(t, f.SaveHost(ctx, records.Host{Name: "host"}))
	require.NoError(t, f.SetDraining(ctx, "host", true))
	front.set(func(w http.ResponseWriter, r *http.Request) bool {
		forbidden := strings.Contains(r.URL.Path, "receipts/") || strings.Contains(r.URL.Path, "drains/")
		if forbidden {
			http.Error(w, "not allowed", http.StatusForbidden)
		}
		return forbidden
	})

	_, reading := store.FindReceipt[int](ctx, box, "request")
	_, checking := f.Host(ctx, "host")
	removing := f.SetDraining(ctx, "host", false)
	for name, err := range map[string]error{"reading": reading, "checking": checking, "removing": removing} {
		t.Run(name, func(t *testing.T) {
			require.ErrorContains(t, err, "403")
			require.Empty(t, sandbox.CodeOf(err))
		})
	}
}

func TestAWriteThatGCSFailsOnceIsRetried(t *testing.T) {
	f, front := openGCSBehindProxy(t)
	var failed atomic.Bool
	front.set(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPost || failed.Swap(true) {
			return false
		}
		http.Error(w, "busy", http.StatusServiceUnavailable)
		return true
	})
	require.NoError(t, f.SaveHost(t.Context(), records.Host{Name: "host"}))
	require.True(t, failed.Load())
	require.Len(t, f.keys("hosts/"), 1)
}

func TestASmallWriteToGCSTakesLittleMemory(t *testing.T) {
	f, _ := openGCSBehindProxy(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	require.NoError(t, f.SaveHost(t.Context(), records.Host{Name: "host"}))
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20))
}

func TestUploadsToS3(t *testing.T) {
	bucket := testenv.S3(t)
	bucket.Use(t)
	address, err := url.Parse(bucket.URL)
	require.NoError(t, err)
	// S3 takes an object of this size in parts.
	large := make([]byte, 40<<20)

	t.Run("one that is given up leaves no parts", func(t *testing.T) {
		f := open(t, bucket.URL)
		var client *s3.Client
		require.True(t, f.raw.As(&client))
		broken := errors.New("the source broke")
		source := io.MultiReader(bytes.NewReader(large), iotest.ErrReader(broken))
		_, err := f.Box("box").SaveLayer(t.Context(), store.Workspace, "layer", source)
		require.ErrorIs(t, err, broken)
		testenv.Eventually(t, "the upload is aborted", func() bool {
			found, err := client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &address.Host})
			require.NoError(t, err)
			return len(found.Uploads) == 0
		})
		require.Empty(t, f.keys("sandboxes/"))
	})

	t.Run("checksums are sent unless the URL says otherwise", func(t *testing.T) {
		for setting, wanted := range map[string]bool{"when_supported": true, "when_required": false} {
			front := startProxy(t, address.Query().Get("endpoint"))
			var sent atomic.Bool
			front.set(func(_ http.ResponseWriter, r *http.Request) bool {
				if r.Header.Get("X-Amz-Checksum-Crc32") != "" || r.Header.Get("X-Amz-Trailer") != "" {
					sent.Store(true)
				}
				return false
			})
			f := open(t, withQuery(t, testenv.S3At(front.url).URL, "request_checksum_calculation", setting))
			for _, content := range [][]byte{large[:1], large} {
				_, err := f.Box("box").SaveLayer(t.Context(), store.Workspace, "layer", bytes.NewReader(content))
				require.NoError(t, err)
			}
			require.Equal(t, wanted, sent.Load(), setting)
		}
	})
}
