package starter

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

var httpClient = &http.Client{Transport: &http.Transport{
	Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
	TLSHandshakeTimeout: 5 * time.Second, DisableCompression: true, ForceAttemptHTTP2: true,
	MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
}}

func sandboxPath(name string) string { return "/sandboxes/" + url.PathEscape(name) }

func conversationPath(ref sandbox.Ref) string {
	return sandboxPath(ref.Sandbox) + "/conversations/" + url.PathEscape(ref.Name())
}

// open makes a request, and returns the body of a response that succeeded.
func (c *Client) open(ctx context.Context, method, path string, query url.Values, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.config.URL+api.Prefix+path, body)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Authorization", "Bearer "+c.config.Token)
	response, err := httpClient.Do(request)
	switch {
	case ctx.Err() != nil && err != nil:
		return nil, context.Cause(ctx)
	case sandbox.CodeOf(err) != "": // the body's own
		return nil, errors.Unwrap(err)
	case err != nil:
		return nil, c.unreachable(errors.Unwrap(err))
	case response.StatusCode < http.StatusMultipleChoices:
		return guestapi.ReadStream(response), nil
	}
	defer response.Body.Close()
	var failure api.Failure
	if json.NewDecoder(response.Body).Decode(&failure) != nil || failure.Cause == nil {
		return nil, c.unreachable(errors.New("it answered " + response.Status))
	}
	return nil, failure.Cause
}

func (c *Client) unreachable(cause error) error {
	return sandbox.CodeUnavailable.Errorf("the worker at %s cannot be reached (%v); %s", c.config.URL, cause, startIt)
}

// answerTime bounds the wait for a worker that takes connections and says nothing, as a frozen one does.
func (c *Client) answerTime(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for pace.Sleep(ctx, c.config.Patience/2) == nil {
			probe, done := context.WithTimeout(ctx, c.config.Patience/2)
			body, err := c.open(probe, http.MethodGet, "/info", nil, nil)
			if done(); err == nil {
				_ = body.Close()
			} else if errors.Is(err, context.DeadlineExceeded) {
				cancel(c.unreachable(errors.New("it does not answer")))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func call[Out any](ctx context.Context, c *Client, method, path string, query url.Values, body io.Reader) (out Out, err error) {
	ctx, cancel := c.answerTime(ctx)
	defer cancel()
	answer, err := c.open(ctx, method, path, query, body)
	if err != nil {
		return out, err
	}
	defer answer.Close()
	data, err := io.ReadAll(answer)
	if err != nil {
		return out, c.unreachable(err)
	}
	return out, json.Unmarshal(data, &out)
}

func get[Out any](ctx context.Context, c *Client, path string, query url.Values) (Out, error) {
	return call[Out](ctx, c, http.MethodGet, path, query, nil)
}

// download copies the body of a GET.
func (c *Client) download(ctx context.Context, w io.Writer, path string, query url.Values) error {
	body, err := c.open(ctx, http.MethodGet, path, query, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}

// patiently repeats a read while the worker cannot be reached, as when it is restarting.
func patiently[Out any](ctx context.Context, c *Client, read func() (Out, error)) (Out, error) {
	for giveUp := time.Now().Add(c.config.Patience); ; {
		out, err := read()
		if sandbox.CodeOf(err) != sandbox.CodeUnavailable || time.Now().After(giveUp) || pace.Sleep(ctx, 100*time.Millisecond) != nil {
			return out, err
		}
	}
}
