package testenv_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/gcsblob"
	_ "gocloud.dev/blob/s3blob"

	"github.com/respawn/respawn/internal/testenv"
)

func TestABucketStartsEmptyAndKeepsWhatIsWritten(t *testing.T) {
	for name, start := range map[string]func(testing.TB) testenv.Bucket{"s3": testenv.S3, "gs": testenv.GCS} {
		t.Run(name, func(t *testing.T) {
			served := start(t)
			served.Use(t)
			bucket, err := blob.OpenBucket(t.Context(), served.URL)
			require.NoError(t, err)
			defer bucket.Close()
			_, err = bucket.List(nil).Next(t.Context())
			require.ErrorIs(t, err, io.EOF)

			require.NoError(t, bucket.WriteAll(t.Context(), "a/b", []byte("kept"), nil))
			got, err := bucket.ReadAll(t.Context(), "a/b")
			require.NoError(t, err)
			require.Equal(t, "kept", string(got))
		})
	}
}
