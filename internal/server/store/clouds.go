package store

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"cloud.google.com/go/storage"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"
)

// isNotFound reports whether the bucket said that an object does not exist. The GCS driver gives
// the same code to a 403, which says nothing of the kind.
func isNotFound(err error) bool {
	gcsErr, fromGCS := errors.AsType[*googleapi.Error](err)
	if fromGCS && gcsErr.Code == http.StatusForbidden {
		return false
	}
	return gcerrors.Code(err) == gcerrors.NotFound
}

// retryGCSWrites makes a GCS bucket retry a write that has no precondition. That is safe, since
// the retry stores the same bytes under the same key.
func retryGCSWrites(bucket *blob.Bucket) {
	var client *storage.Client
	if bucket.As(&client) {
		client.SetRetry(storage.WithPolicy(storage.RetryAlways))
	}
}

// uploadBufferSize is how much of an object is sent in one request. GCS allocates all of it for
// each write, and shows no progress until all of it is sent.
func uploadBufferSize(fitsOneBlock bool) int {
	if fitsOneBlock {
		return blockSize
	}
	return 8 << 20
}

// s3Uploader replaces the S3 driver's uploader, which has two faults. It aborts an upload with the
// context that has just ended, so the parts stay. And it shows no progress while it sends the tens
// of megabytes that it has buffered.
type s3Uploader struct{ manager *transfermanager.Client }

// newS3Uploader returns nil for a bucket that is not on S3.
func newS3Uploader(bucket *blob.Bucket, abortLimit time.Duration) *s3Uploader {
	var client *s3.Client
	if !bucket.As(&client) {
		return nil
	}
	reportingClient := s3.New(client.Options(), func(o *s3.Options) { o.HTTPClient = progressClient{o.HTTPClient} })
	manager := transfermanager.New(reportingClient, func(o *transfermanager.Options) {
		o.RequestChecksumCalculation = client.Options().RequestChecksumCalculation
		o.FailTimeout = abortLimit
	})
	return &s3Uploader{manager: manager}
}

// install makes the writer that gets these options use this uploader.
func (u *s3Uploader) install(options *blob.WriterOptions) {
	options.BeforeWrite = func(as func(any) bool) error {
		var manager *transfermanager.Client
		if as(&manager) {
			*manager = *u.manager
		}
		return nil
	}
}

// progressClient counts it as progress whenever the network takes more of a request's body.
type progressClient struct{ s3.HTTPClient }

func (c progressClient) Do(r *http.Request) (*http.Response, error) {
	if r.Body != nil && r.Body != http.NoBody {
		r = r.Clone(r.Context())
		r.Body = progressBody{ReadCloser: r.Body, ctx: r.Context()}
	}
	return c.HTTPClient.Do(r)
}

type progressBody struct {
	io.ReadCloser
	ctx context.Context
}

func (b progressBody) Read(p []byte) (int, error) {
	reportProgress(b.ctx)
	return b.ReadCloser.Read(p)
}
