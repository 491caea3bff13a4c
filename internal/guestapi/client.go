package guestapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// maxAnswerBytes bounds what a worker reads of an answer that is not a stream.
const maxAnswerBytes = 64 << 10

// Client is one connection to a guest. It is safe for concurrent use.
type Client struct {
	session *yamux.Session
	http    *http.Client
	stalled atomic.Bool
}

// NewClient takes over a stream to a guest.
func NewClient(conn io.ReadWriteCloser) (*Client, error) {
	config := muxConfig()
	// Closing a stream ends only its sending half. A guest that is still writing an answer that nobody
	// reads would wait, and hold its locks, until the stream is reset.
	config.StreamCloseTimeout = time.Second
	session, err := yamux.Client(conn, config)
	if err != nil {
		return nil, err
	}
	// A guest has no reason to open streams, and each would hold memory, so one that does is cut off.
	go func() {
		if _, err := session.Accept(); err == nil {
			_ = session.Close()
		}
	}()
	return &Client{session: session, http: newHTTPClient(session)}, nil
}

// newHTTPClient returns a client that makes each request on a stream of its own, and follows no redirect.
func newHTTPClient(session *yamux.Session) *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:            func(context.Context, string, string) (net.Conn, error) { return session.Open() },
			DisableKeepAlives:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxAnswerBytes,
			WriteBufferSize:        bufferSize,
			ReadBufferSize:         bufferSize,
		},
	}
}

// Close ends every call in flight.
func (c *Client) Close() error { return c.session.Close() }

// CloseStalled is [Client.Close], with [ErrStalled] as the error of the calls in flight.
func (c *Client) CloseStalled() {
	c.stalled.Store(true)
	_ = c.Close()
}

// explain puts the reason why a call was cut short in place of the error that this led to.
func (c *Client) explain(ctx context.Context, err error) error {
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case c.stalled.Load():
		return ErrStalled
	}
	return err
}

// Ping returns once the guest has answered, or the connection has ended.
func (c *Client) Ping() error {
	_, err := c.session.Ping()
	return err
}

// Gone is closed once the connection has ended.
func (c *Client) Gone() <-chan struct{} { return c.session.CloseChan() }

// WasCut reports whether a call that has just failed did so because the connection ended, and not as stalled.
func (c *Client) WasCut() bool {
	select {
	case <-c.Gone():
		return !c.stalled.Load()
	case <-time.After(20 * time.Millisecond): // A write fails a moment before its connection is closed.
		return false
	}
}

// Open makes the call. Input, which may be nil, is sent while the result is read.
func (s Stream[In]) Open(ctx context.Context, c *Client, in In, input io.Reader) (io.ReadCloser, error) {
	body, err := WithLine(in, input)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://guest"+s.path, body)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.explain(ctx, fmt.Errorf("the sandbox's guest does not answer: %w", errors.Unwrap(err)))
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, readError(response)
	}
	return resultStream{ReadCloser: ReadStream(response), ctx: ctx, client: c}, nil
}

// readError returns the error that a guest has answered with.
func readError(response *http.Response) error {
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return err
	}
	if response.StatusCode == http.StatusNotFound {
		return ErrUnknownCall
	}
	return parseError(answer)
}

// resultStream is the result of a [Stream]. If the call is cut short, Read returns the reason.
type resultStream struct {
	io.ReadCloser
	ctx    context.Context
	client *Client
}

func (r resultStream) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	return n, r.client.explain(r.ctx, err)
}

// Do makes the call.
func (call Call[In, Out]) Do(ctx context.Context, c *Client, in In) (Out, error) {
	return call.Send(ctx, c, in, nil)
}

// Send makes the call with bytes after its input.
func (call Call[In, Out]) Send(ctx context.Context, c *Client, in In, input io.Reader) (Out, error) {
	var out Out
	answer, err := Stream[In](call).Open(ctx, c, in, input)
	if err != nil {
		return out, err
	}
	defer answer.Close()
	err = json.NewDecoder(io.LimitReader(answer, maxAnswerBytes)).Decode(&out)
	return out, err
}
