package starter

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/apitls"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

var sharedHTTPClient = newHTTPClient(nil)

func newHTTPClient(trust *tls.Config) *http.Client {
	return &http.Client{Transport: apitls.Transport{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:     trust.Clone(),
		TLSHandshakeTimeout: 5 * time.Second,
		DisableCompression:  true,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     time.Minute,
	}}}
}

func conversationPath(ref sandbox.Ref) string {
	return api.SandboxPath(ref.Sandbox) + "/conversations/" + url.PathEscape(ref.Name())
}

func turnPath(ref sandbox.Ref, turn int) string {
	return conversationPath(ref) + "/turns/" + strconv.Itoa(turn)
}

// httpRequest is a call of one route. Only method and path must be set.
type httpRequest struct {
	method, path string
	query        url.Values
	header       http.Header
	body         io.Reader
}

// open makes a request, and returns the body of a response that succeeded.
func (c *Client) open(ctx context.Context, r httpRequest) (io.ReadCloser, error) {
	response, err := c.send(ctx, r) //nolint:bodyclose // ReadResponse closes it, or hands it on
	if err != nil {
		return nil, err
	}
	body, err := api.ReadResponse(response)
	if err != nil && sandbox.CodeOf(err) == "" {
		return nil, c.unreachable(err)
	}
	return body, err
}

// send returns the response, whatever its status.
func (c *Client) send(ctx context.Context, r httpRequest) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, r.method, c.config.URL+api.Prefix+r.path, r.body)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = r.query.Encode()
	maps.Copy(request.Header, r.header)
	request.Header.Set("Authorization", "Bearer "+c.config.Token)
	response, err := c.doDespiteDeadReplicas(request)
	switch {
	case err == nil:
		return response, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case sandbox.CodeOf(err) != "":
		// The request's own body could not be read, or TLS failed in a way that no waiting mends.
		return nil, errors.Unwrap(err)
	}
	return nil, c.unreachable(errors.Unwrap(err))
}

// maxReadTries is enough to find the live one of two replicas nearly always.
const maxReadTries = 8

// doDespiteDeadReplicas repeats a read whose connection led nowhere, for as long as the client's patience. A load
// balancer goes on sending some connections to a replica whose machine has died. Where nothing listens, it fails at
// once.
func (c *Client) doDespiteDeadReplicas(request *http.Request) (*http.Response, error) {
	began := time.Now()
	for try := 1; ; try++ {
		response, err := c.http.Do(request)
		ledNowhere := os.IsTimeout(err) || errors.Is(err, io.EOF) ||
			errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EHOSTUNREACH)
		mayRepeat := request.Method == http.MethodGet && try < maxReadTries && time.Since(began) < c.config.Patience
		if !ledNowhere || !mayRepeat || request.Context().Err() != nil {
			return response, err
		}
	}
}

var errNoAnswer = errors.New("it does not answer")

func (c *Client) unreachable(cause error) error {
	return sandbox.CodeUnavailable.Errorf("the worker at %s cannot be reached (%v); %s", c.config.URL, cause, howToStart)
}

// whileWorkerAnswers returns a context that ends if the worker takes connections and says nothing,
// as a frozen one does. A call that is merely slow is left alone.
func (c *Client) whileWorkerAnswers(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for pace.Sleep(ctx, c.config.Patience/2) == nil {
			if c.isFrozen(ctx) {
				cancel(c.unreachable(errNoAnswer))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (c *Client) isFrozen(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, c.config.Patience/2)
	defer cancel()
	err := c.download(ctx, io.Discard, "/info", nil)
	return errors.Is(err, context.DeadlineExceeded)
}

// call makes a request whose answer is one JSON value.
func call[Out any](ctx context.Context, c *Client, request httpRequest) (Out, error) {
	var out Out
	ctx, cancel := c.whileWorkerAnswers(ctx)
	defer cancel()
	answer, err := c.open(ctx, request)
	if err != nil {
		return out, err
	}
	defer answer.Close()
	data, err := io.ReadAll(answer)
	if err != nil {
		return out, c.unreachable(err)
	}
	err = json.Unmarshal(data, &out)
	return out, err
}

func get[Out any](ctx context.Context, c *Client, path string, query url.Values) (Out, error) {
	return call[Out](ctx, c, httpRequest{method: http.MethodGet, path: path, query: query})
}

// download copies the body of a GET.
func (c *Client) download(ctx context.Context, w io.Writer, path string, query url.Values) error {
	body, err := c.open(ctx, httpRequest{method: http.MethodGet, path: path, query: query})
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}
