package testenv

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

// Bucket is an empty bucket in an object store that runs until the test ends.
type Bucket struct {
	// URL opens it with gocloud.dev/blob.
	URL string
	// Env has the NAME=value variables with which a process reaches it, and asks nothing else for
	// credentials.
	Env []string
	// Endpoint is the URL of an S3 bucket's server.
	Endpoint string
}

// Use puts the bucket's variables in the test's own environment.
func (b Bucket) Use(tb testing.TB) {
	tb.Helper()
	for _, variable := range b.Env {
		name, value, _ := strings.Cut(variable, "=")
		tb.Setenv(name, value)
	}
}

const (
	bucketName = "respawn"
	accessKey  = "made-up-key"
	secretKey  = "made-up-secret"
	region     = "us-east-1"
)

var s3Keys = []string{
	"AWS_ACCESS_KEY_ID=" + accessKey,
	"AWS_SECRET_ACCESS_KEY=" + secretKey,
	"AWS_EC2_METADATA_DISABLED=true",
}

// S3 starts SeaweedFS on loopback.
func S3(tb testing.TB) Bucket {
	tb.Helper()
	skipIfQuick(tb)
	endpoint := startSeaweedFS(tb)
	retryS3Request(tb, endpoint, http.MethodPut, "/"+bucketName, "")
	// The bucket is ready only once it has stored an object, which takes the volume server.
	probe := "/" + bucketName + "/probe"
	retryS3Request(tb, endpoint, http.MethodPut, probe, strings.Repeat("the volume server comes up last\n", 100))
	retryS3Request(tb, endpoint, http.MethodDelete, probe, "")
	return S3At(endpoint)
}

// startSeaweedFS returns the URL of its S3 API, once that listens.
func startSeaweedFS(tb testing.TB) string {
	tb.Helper()
	cmd := exec.CommandContext(context.Background(), Program(tb, "weed"), "-logtostderr", "server",
		"-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256",
		"-volume.max=32", "-volume.minFreeSpace=0",
		"-filer.localSocket=filer.sock",
		"-s3", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0")
	cmd.Dir = tb.TempDir()
	cmd.Env = append([]string{"HOME=" + cmd.Dir}, s3Keys...) // SeaweedFS makes these keys its administrator's.
	httpPorts := map[string]int{}
	for _, server := range []string{"master", "volume", "filer", "s3"} {
		httpPorts[server] = FreePort(tb)
		grpcPort := FreePort(tb)
		cmd.Args = append(cmd.Args,
			fmt.Sprintf("-%s.port=%d", server, httpPorts[server]),
			fmt.Sprintf("-%s.port.grpc=%d", server, grpcPort))
		// SeaweedFS has no flag for these sockets, and leaves them when it is killed.
		socket := fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", server, grpcPort)
		tb.Cleanup(func() { _ = os.Remove(socket) })
	}
	Serve(tb, cmd, httpPorts["s3"])
	return fmt.Sprintf("http://127.0.0.1:%d", httpPorts["s3"])
}

// retryS3Request sends a signed request until it succeeds.
func retryS3Request(tb testing.TB, endpoint, method, path, body string) {
	tb.Helper()
	credentials := aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: secretKey}
	bodyHash := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	Eventually(tb, "SeaweedFS takes "+method+" "+path, func() bool {
		request := newRequest(tb, method, endpoint+path, body)
		request.Header.Set("X-Amz-Content-Sha256", bodyHash)
		err := v4.NewSigner().SignHTTP(tb.Context(), credentials, request, bodyHash, "s3", region, time.Now())
		return err == nil && succeeds(request)
	})
}

// S3At is the bucket of a server that the test runs itself, such as a mock.
func S3At(endpoint string) Bucket {
	const options = "?region=" + region + "&use_path_style=true&response_checksum_validation=when_required"
	noUserSettings := []string{
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
	return Bucket{
		URL:      "s3://" + bucketName + options + "&endpoint=" + endpoint,
		Env:      append(noUserSettings, s3Keys...),
		Endpoint: endpoint,
	}
}

// OpenS3 opens an S3 bucket without [Bucket.Use], which a parallel test may not call.
func (b Bucket) OpenS3(tb testing.TB) *blob.Bucket {
	tb.Helper()
	credentials := func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: secretKey}, nil
	}
	client := s3.New(s3.Options{
		BaseEndpoint: aws.String(b.Endpoint),
		Region:       region,
		UsePathStyle: true,
		Credentials:  aws.CredentialsProviderFunc(credentials),
	})
	bucket, err := s3blob.OpenBucket(tb.Context(), client, bucketName, nil)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = bucket.Close() })
	return bucket
}

// GCS starts fake-gcs-server on loopback.
func GCS(tb testing.TB) Bucket {
	tb.Helper()
	skipIfQuick(tb)
	port := FreePort(tb)
	host := fmt.Sprintf("127.0.0.1:%d", port)
	endpoint := "http://" + host
	cmd := exec.CommandContext(context.Background(), Program(tb, "fake-gcs-server"),
		"-scheme=http", "-host=127.0.0.1", "-port="+strconv.Itoa(port),
		"-backend=memory", "-public-host="+host, "-external-url="+endpoint, "-log-level=error")
	Serve(tb, cmd, port)
	Eventually(tb, "fake-gcs-server makes a bucket", func() bool {
		return succeeds(newRequest(tb, http.MethodPost, endpoint+"/storage/v1/b", `{"name":"`+bucketName+`"}`))
	})
	return GCSAt(endpoint)
}

// GCSAt is the bucket of a server that the test runs itself, such as a mock.
func GCSAt(endpoint string) Bucket {
	host := strings.TrimPrefix(endpoint, "http://")
	return Bucket{
		URL: "gs://" + bucketName,
		Env: []string{"STORAGE_EMULATOR_HOST=" + host, "GCE_METADATA_HOST=" + host},
	}
}

func newRequest(tb testing.TB, method, url, body string) *http.Request {
	tb.Helper()
	request, err := http.NewRequestWithContext(tb.Context(), method, url, strings.NewReader(body))
	if err != nil {
		tb.Fatal(err)
	}
	return request
}

func succeeds(request *http.Request) bool {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode < http.StatusMultipleChoices
}
