package store_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// The keys that copyLayer copies from and to.
const (
	sourceKey = "sandboxes/source/workspace/layer"
	copyKey   = "sandboxes/fork/workspace/layer"
)

func copyLayer(ctx context.Context, s *store.Store) error {
	return s.Box("fork").Copy(ctx, s.Box("source"), store.Workspace, "layer")
}

// bytesThroughWorker runs copyLayer, and returns how much the worker wrote for it.
func (f fixture) bytesThroughWorker() int {
	before := f.BytesWritten()
	require.NoError(f.t, copyLayer(f.t.Context(), f.Store))
	return int(f.BytesWritten() - before)
}

func (f fixture) content(key string) string {
	content, err := f.raw.ReadAll(f.t.Context(), key)
	require.NoError(f.t, err)
	return string(content)
}

func copyOutlivesItsSource(t *testing.T, f fixture) {
	f.overwrite(sourceKey, "content")
	require.Zero(t, f.bytesThroughWorker())

	f.layer(f.Box("source"), store.Workspace, "layer")
	require.Equal(t, "content", f.content(copyKey), "after the source is written again")
	require.NoError(t, f.raw.Delete(t.Context(), sourceKey))
	require.Equal(t, "content", f.content(copyKey))
}

func copyReplacesAndRepeats(t *testing.T, f fixture) {
	f.overwrite(sourceKey, "content")
	f.overwrite(copyKey, "damaged")
	for range 2 {
		require.Zero(t, f.bytesThroughWorker())
		require.Equal(t, "content", f.content(copyKey))
		require.Equal(t, []string{copyKey, sourceKey}, f.keys("sandboxes/"))
	}
}

func copyOfMissingIsDamage(t *testing.T, f fixture) {
	require.ErrorIs(t, copyLayer(t.Context(), f.Store), store.ErrDamaged)
	require.Empty(t, f.keys("sandboxes/"))
}

func TestACopyInAFolderIsALinkThatLeavesItsSourcesTimeAlone(t *testing.T) {
	dir := t.TempDir()
	f := open(t, "file://"+dir)
	f.overwrite(sourceKey, "content")
	longAgo := time.Unix(1e9, 0)
	require.NoError(t, os.Chtimes(filepath.Join(dir, sourceKey), longAgo, longAgo))
	require.NoError(t, copyLayer(t.Context(), f.Store))

	source, err := os.Stat(filepath.Join(dir, sourceKey))
	require.NoError(t, err)
	copied, err := os.Stat(filepath.Join(dir, copyKey))
	require.NoError(t, err)
	require.True(t, os.SameFile(source, copied))
	require.True(t, source.ModTime().Equal(longAgo))
}

func TestACopyDoesNotMakeAFolderThatHasGoneAnew(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "bucket")
	f := open(t, "file://"+dir)
	f.overwrite(sourceKey, "content")
	require.NoError(t, os.Rename(dir, dir+".away"))

	err := copyLayer(t.Context(), f.Store)
	require.ErrorContains(t, err, "cannot be reached")
	require.Empty(t, sandbox.CodeOf(err))
	require.NoDirExists(t, dir)
}

func TestACopyThatCannotBeALinkGoesThroughTheWorker(t *testing.T) {
	dir := t.TempDir()
	f := open(t, "file://"+dir)
	f.overwrite(sourceKey, "content")
	// No link leads from one file system to another.
	elsewhere, err := os.MkdirTemp("/dev/shm", "respawn-test-")
	if err != nil {
		testenv.Lack(t, "a second file system, at /dev/shm")
	}
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(elsewhere)) })
	if os.Link(filepath.Join(dir, sourceKey), filepath.Join(elsewhere, "probe")) == nil {
		testenv.Lack(t, "a temporary folder that is not on /dev/shm")
	}
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(dir, "sandboxes", "fork")))

	require.Equal(t, len("content"), f.bytesThroughWorker())
	require.Equal(t, "content", f.content(copyKey))
}

func isCopy(r *http.Request) bool {
	return r.Header.Get("X-Amz-Copy-Source") != "" || strings.Contains(r.URL.Path, "/rewriteTo/")
}

func openS3BehindProxy(t *testing.T) (fixture, *proxy) {
	bucket := testenv.S3(t)
	bucket.Use(t)
	address, err := url.Parse(bucket.URL)
	require.NoError(t, err)
	front := startProxy(t, address.Query().Get("endpoint"))
	return open(t, testenv.S3At(front.url).URL), front
}

func TestCopiesInObjectStores(t *testing.T) {
	type refusal struct {
		status int
		body   string
	}
	for name, c := range map[string]struct {
		open     func(*testing.T) (fixture, *proxy)
		refusals map[string]refusal
	}{
		"s3": {openS3BehindProxy, map[string]refusal{
			"as too large":       {http.StatusBadRequest, "<Error><Code>InvalidRequest</Code></Error>"},
			"as not implemented": {http.StatusNotImplemented, "<Error><Code>NotImplemented</Code></Error>"},
			"after it has begun": {http.StatusOK, "<Error><Code>EntityTooLarge</Code></Error>"},
		}},
		"gs": {openGCSBehindProxy, map[string]refusal{
			"as forbidden": {http.StatusForbidden, ""},
			"as no route":  {http.StatusNotFound, ""},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f, front := c.open(t)
			content := strings.Repeat("content ", 1<<17)
			f.overwrite(sourceKey, content)

			var others atomic.Int32
			front.set(func(_ http.ResponseWriter, r *http.Request) bool {
				asksForSize := r.Method == http.MethodHead || (r.Method == http.MethodGet && r.URL.Query().Get("alt") == "json")
				if !isCopy(r) && !asksForSize {
					others.Add(1)
				}
				return false
			})
			require.NoError(t, copyLayer(t.Context(), f.Store))
			require.Zero(t, others.Load(), "the worker asks for the copy, and neither reads nor writes")
			require.True(t, f.content(copyKey) == content)

			for how, refusal := range c.refusals {
				require.NoError(t, f.raw.Delete(t.Context(), copyKey))
				front.set(func(w http.ResponseWriter, r *http.Request) bool {
					if isCopy(r) {
						w.WriteHeader(refusal.status)
						_, _ = io.WriteString(w, refusal.body)
					}
					return isCopy(r)
				})
				require.Equal(t, len(content), f.bytesThroughWorker(), "refused %s", how)
				require.True(t, f.content(copyKey) == content, "refused %s", how)
			}
		})
	}
}

func TestALongCopyIsNoStallWhileTheBucketAnswers(t *testing.T) {
	// The worker asks four times within the limit, so the copy outlasts that.
	const questions = 6
	var asked atomic.Int32
	outlasted := make(chan struct{})
	s := openMockS3(t, roomyLimit, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case isCopy(r):
			select {
			case <-outlasted:
				_, _ = io.WriteString(w, "<CopyObjectResult></CopyObjectResult>")
			case <-r.Context().Done():
			}
		case r.Method == http.MethodHead:
			w.Header().Set("Content-Length", "4000000000")
			if asked.Add(1) == questions {
				close(outlasted)
			}
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	require.NoError(t, copyLayer(t.Context(), s))
}

func TestACopyThatNeverEndsInABucketThatAnswersGoesThroughTheWorker(t *testing.T) {
	s := openMockS3(t, roomyLimit, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case isCopy(r):
			<-r.Context().Done()
		case r.Method != http.MethodPut:
			_, _ = io.WriteString(w, "content")
		}
	})
	require.NoError(t, copyLayer(t.Context(), s))
	require.EqualValues(t, len("content"), s.BytesWritten())
}

func TestACopyThatAStoreTakesForAnEmptyWriteGoesThroughTheWorker(t *testing.T) {
	s := openMockS3(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, sourceKey):
			_, _ = io.WriteString(w, "content")
		case r.Method == http.MethodHead:
			w.Header().Set("Content-Length", "0")
		}
	})
	require.NoError(t, copyLayer(t.Context(), s))
	require.EqualValues(t, len("content"), s.BytesWritten())
}
