package acp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"sync/atomic"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/respawn/respawn/sandbox"
)

// ErrTooLong ends a connection whose peer sent a message over the limit.
var ErrTooLong = fmt.Errorf("an ACP message is over the limit of %s", sandbox.Size(sandbox.MaxACPMessageBytes))

// ErrClosed fails a call whose peer has hung up, whether a read or a write found that out.
var ErrClosed = jsonrpc2.ErrClosed

// Handler answers one method.
type Handler func(ctx context.Context, conn *Conn, params json.RawMessage) (json.RawMessage, error)

// Handle makes a [Handler] of a typed function.
func Handle[In, Out any](serve func(context.Context, *Conn, In) (Out, error)) Handler {
	return func(ctx context.Context, conn *Conn, params json.RawMessage) (json.RawMessage, error) {
		var in In
		if err := json.Unmarshal(params, &in); err != nil {
			return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInvalidParams, Message: err.Error()}
		}
		out, err := serve(ctx, conn, in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}
}

// Conn is one side of a connection. Notifications are handled in order, before anything that
// follows them is read, so no queue of them can overflow. Requests are handled concurrently.
type Conn struct {
	rpc      *jsonrpc2.Conn
	lines    *lines
	handlers map[string]Handler
	ready    chan struct{}
	answered func(*Conn, string, json.RawMessage, json.RawMessage)
}

// Option changes how a [Conn] behaves.
type Option func(*Conn)

// AfterAnswer calls f once the result of a request has been sent.
func AfterAnswer(f func(conn *Conn, method string, params, result json.RawMessage)) Option {
	return func(c *Conn) { c.answered = f }
}

// NewConn speaks ACP on r and w, and closes w when either side ends.
func NewConn(ctx context.Context, r io.Reader, w io.WriteCloser, handlers map[string]Handler, options ...Option) *Conn {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, sandbox.MaxACPMessageBytes+len("\n"))
	c := &Conn{lines: &lines{scanner: scanner, WriteCloser: w}, handlers: handlers, ready: make(chan struct{})}
	for _, option := range options {
		option(c)
	}
	c.rpc = jsonrpc2.NewConn(ctx, c.lines, dispatcher{c}, jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	close(c.ready)
	return c
}

// Call sends a request and waits for its result.
func Call[Out, In any](ctx context.Context, c *Conn, method string, params In) (out Out, err error) {
	done := make(chan error, 1)
	var result Out
	go func() { done <- c.rpc.Call(ctx, method, params, &result) }() // a peer that does not read blocks the write
	select {
	case err = <-done:
	case <-ctx.Done():
		return out, context.Cause(ctx)
	}
	if failure, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return out, &Error{failure}
	}
	if err != nil && c.lines.tooLong.Load() {
		return out, ErrTooLong
	}
	return result, err
}

// Error is a peer's answer that a request failed.
type Error struct{ rpc *jsonrpc2.Error }

// NotFound returns the error for a session that does not exist.
func NotFound(sessionID string) error {
	return &jsonrpc2.Error{Code: CodeNotFound, Message: fmt.Sprintf("there is no session %q", sessionID)}
}

func (e *Error) Error() string {
	if e.rpc.Data == nil {
		return fmt.Sprintf("%s (%d)", e.rpc.Message, e.rpc.Code)
	}
	return fmt.Sprintf("%s (%d): %s", e.rpc.Message, e.rpc.Code, *e.rpc.Data)
}

// Update sends news of a session.
func (c *Conn) Update(ctx context.Context, sessionID string, update Update) error {
	return c.rpc.Notify(ctx, MethodUpdate, Notification{SessionID: sessionID, Update: update})
}

// Cancel asks the agent to end a session's turn.
func (c *Conn) Cancel(ctx context.Context, sessionID string) error {
	return c.rpc.Notify(ctx, MethodCancel, SessionParams{SessionID: sessionID})
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.rpc.DisconnectNotify() }

type dispatcher struct{ *Conn }

func (d dispatcher) Handle(ctx context.Context, rpc *jsonrpc2.Conn, request *jsonrpc2.Request) {
	<-d.ready
	params := json.RawMessage("{}")
	if request.Params != nil {
		params = *request.Params
	}
	handler, known := d.handlers[request.Method]
	if request.Notif {
		if known {
			_, _ = handler(ctx, d.Conn, params) // a notification gets no answer
		}
		return
	}
	go func() { // a reply fails only when the connection is gone, which Done reports
		if !known {
			_ = rpc.ReplyWithError(ctx, request.ID, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "method not found"})
			return
		}
		result, err := handler(ctx, d.Conn, params)
		if err != nil {
			failure, ok := errors.AsType[*jsonrpc2.Error](err)
			if !ok {
				failure = &jsonrpc2.Error{Code: jsonrpc2.CodeInternalError, Message: err.Error()}
			}
			_ = rpc.ReplyWithError(ctx, request.ID, failure)
		} else if rpc.Reply(ctx, request.ID, result) == nil && d.answered != nil {
			d.answered(d.Conn, request.Method, params, result)
		}
	}()
}

// lines is a jsonrpc2.ObjectStream with one message a line.
type lines struct {
	io.WriteCloser
	scanner *bufio.Scanner
	tooLong atomic.Bool
}

func (l *lines) Write(line []byte) (int, error) {
	n, err := l.WriteCloser.Write(line)
	if err != nil {
		return n, fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return n, nil
}

func (l *lines) WriteObject(message any) error { return json.NewEncoder(l).Encode(message) }

// ReadObject passes over lines that are no message, such as a banner that a wrapper script prints.
func (l *lines) ReadObject(message any) error {
	for l.scanner.Scan() {
		if line := bytes.TrimSpace(l.scanner.Bytes()); bytes.HasPrefix(line, []byte("{")) && json.Unmarshal(line, message) == nil {
			return nil
		}
	}
	l.tooLong.Store(errors.Is(l.scanner.Err(), bufio.ErrTooLong))
	return io.EOF
}
