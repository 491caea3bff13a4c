package guestapi

import (
	"bufio"
	"bytes"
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

	"github.com/respawn/respawn/sandbox"
)

// maxAnswer bounds what a worker reads of an answer that is not a stream.
const maxAnswer = 64 << 10

// errorTrailer carries the error of a stream that failed after it began.
const errorTrailer = "Respawn-Error"

// Client is one connection to a guest. It is safe for concurrent use.
type Client struct {
	session *yamux.Session
	http    *http.Client
	stalled atomic.Bool
}

func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	config.MaxStreamWindowSize = 4 << 20
	// A paused sandbox is silent for as long as it is paused.
	config.EnableKeepAlive = false
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0 // the other side may be slow to read what is left
	config.ConnectionWriteTimeout = 365 * 24 * time.Hour
	return config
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
	go func() { // a guest has no reason to open streams, and each would hold memory
		if _, err := session.Accept(); err == nil {
			_ = session.Close()
		}
	}()
	return &Client{session: session, http: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:            func(context.Context, string, string) (net.Conn, error) { return session.Open() },
			DisableKeepAlives:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxAnswer,
			WriteBufferSize:        64 << 10,
			ReadBufferSize:         64 << 10,
		},
	}}, nil
}

// Close ends every call in flight.
func (c *Client) Close() error { return c.session.Close() }

// ErrStalled is the error of the calls to a guest that has stopped answering.
var ErrStalled = errors.New("the sandbox's guest has stopped answering")

// GiveUp is [Client.Close], with [ErrStalled] as the error of the calls in flight.
func (c *Client) GiveUp() {
	c.stalled.Store(true)
	_ = c.Close() // it is of no more use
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

// Stream is a call whose result is bytes.
type Stream[In any] struct{ path string }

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
	if response.StatusCode == http.StatusOK {
		return explained{ReadStream(response), func(err error) error { return c.explain(ctx, err) }}, nil
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusNotFound {
		return nil, ErrUnknownCall
	}
	return nil, parseError(answer)
}

// ErrUnknownCall is the answer of a guest that is older than the call.
var ErrUnknownCall = errors.New("the sandbox's guest is too old for this; respawn recycle gives it a new one")

type explained struct {
	io.ReadCloser
	explain func(error) error
}

func (e explained) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	return n, e.explain(err)
}

// Call is a call whose result is a value.
type Call[In, Out any] struct{ path string }

// Do makes the call.
func (call Call[In, Out]) Do(ctx context.Context, c *Client, in In) (Out, error) {
	return call.Send(ctx, c, in, nil)
}

// Send makes the call with bytes after its input.
func (call Call[In, Out]) Send(ctx context.Context, c *Client, in In, input io.Reader) (out Out, err error) {
	answer, err := Stream[In](call).Open(ctx, c, in, input)
	if err != nil {
		return out, err
	}
	defer answer.Close()
	return out, json.NewDecoder(io.LimitReader(answer, maxAnswer)).Decode(&out)
}

// WithLine returns a value as a line of JSON, followed by rest, which may be nil.
func WithLine[T any](value T, rest io.Reader) (io.Reader, error) {
	line, err := json.Marshal(value)
	head := bytes.NewReader(append(line, '\n'))
	if rest == nil {
		return head, err
	}
	return io.MultiReader(head, rest), err
}

// ReadLine reads a line of JSON of at most limit bytes.
func ReadLine[T any](r *bufio.Reader, limit int) (value T, err error) {
	var line []byte
	for {
		part, err := r.ReadSlice('\n')
		if line = append(line, part...); len(line) > limit {
			return value, sandbox.CodeInvalid.Errorf("a message is over the limit of %s", sandbox.Size(limit))
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
				return value, err
			}
			return value, json.Unmarshal(line, &value)
		}
	}
}

// ReadStream returns the body of a response from [WriteStream]. It ends in the writer's error, if there was one.
func ReadStream(response *http.Response) io.ReadCloser { return streamBody{response} }

type streamBody struct{ response *http.Response }

func (b streamBody) Read(p []byte) (int, error) {
	n, err := b.response.Body.Read(p)
	if errors.Is(err, io.EOF) {
		if failure := b.response.Trailer.Get(errorTrailer); failure != "" {
			return n, parseError([]byte(failure))
		}
	}
	return n, err
}

func (b streamBody) Close() error { return b.response.Body.Close() }

// Refusal is a guest's answer that a call failed, for a reason with no code. It may be worth another try.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// parseError returns a [sandbox.Error] for a failure with a code, and a [Refusal] for one without.
func parseError(data []byte) error {
	var failure sandbox.Error
	if err := json.Unmarshal(data, &failure); err != nil {
		return Refusal(fmt.Sprintf("the guest answered %.200q", data))
	}
	if failure.Code == "" {
		return Refusal(fmt.Sprintf("%.2000s", failure.Message))
	}
	return &sandbox.Error{Code: failure.Code, Message: fmt.Sprintf("%.2000s", failure.Message)}
}
