package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"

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
	stream   *lineStream
	handlers map[string]Handler
	// ready is closed once rpc is set. A message may arrive before that, and its handler may need rpc.
	ready       chan struct{}
	afterAnswer func(conn *Conn, method string, params, result json.RawMessage)
}

// Option changes how a [Conn] behaves.
type Option func(*Conn)

// AfterAnswer calls f once the result of a request has been sent.
func AfterAnswer(f func(conn *Conn, method string, params, result json.RawMessage)) Option {
	return func(c *Conn) { c.afterAnswer = f }
}

// NewConn speaks ACP on r and w, and closes w when either side ends.
func NewConn(ctx context.Context, r io.Reader, w io.WriteCloser, handlers map[string]Handler, options ...Option) *Conn {
	c := &Conn{stream: newLineStream(r, w), handlers: handlers, ready: make(chan struct{})}
	for _, option := range options {
		option(c)
	}
	c.rpc = jsonrpc2.NewConn(ctx, c.stream, dispatcher{c}, jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	close(c.ready)
	return c
}

// Call sends a request and waits for its result.
func Call[Out, In any](ctx context.Context, c *Conn, method string, params In) (Out, error) {
	// A peer that does not read blocks the write, whatever ctx says, so the call has a goroutine of its
	// own. If ctx ends first, that may still write to result, which must then not be read.
	var result, zero Out
	done := make(chan error, 1)
	go func() { done <- c.rpc.Call(ctx, method, params, &result) }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	}
	if failure, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return zero, &Error{failure}
	}
	if err != nil && c.stream.tooLong.Load() {
		return zero, ErrTooLong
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

// dispatcher is the jsonrpc2.Handler of a connection. It is a type of its own, so that Conn does not export Handle.
type dispatcher struct{ conn *Conn }

func (d dispatcher) Handle(ctx context.Context, _ *jsonrpc2.Conn, request *jsonrpc2.Request) {
	c := d.conn
	<-c.ready
	params := json.RawMessage("{}")
	if request.Params != nil {
		params = *request.Params
	}
	if !request.Notif {
		go c.answer(ctx, request, params)
		return
	}
	if handler, known := c.handlers[request.Method]; known {
		_, _ = handler(ctx, c, params) // a notification gets no answer
	}
}

// answer replies to a request. A reply fails only when the connection is gone, which Done reports.
func (c *Conn) answer(ctx context.Context, request *jsonrpc2.Request, params json.RawMessage) {
	handler, known := c.handlers[request.Method]
	if !known {
		notFound := &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "method not found"}
		_ = c.rpc.ReplyWithError(ctx, request.ID, notFound)
		return
	}
	result, err := handler(ctx, c, params)
	if err != nil {
		_ = c.rpc.ReplyWithError(ctx, request.ID, asRPCError(err))
		return
	}
	if err := c.rpc.Reply(ctx, request.ID, result); err != nil {
		return
	}
	if c.afterAnswer != nil {
		c.afterAnswer(c, request.Method, params, result)
	}
}

func asRPCError(err error) *jsonrpc2.Error {
	if failure, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return failure
	}
	return &jsonrpc2.Error{Code: jsonrpc2.CodeInternalError, Message: err.Error()}
}
