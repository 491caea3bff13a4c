package guestapi

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/hashicorp/yamux"
)

// maxInputBytes leaves room for a prompt and a preamble at their limits, escaped.
const maxInputBytes = 32 << 20

// Serve answers the calls on one worker's connection until it ends.
func Serve(conn io.ReadWriteCloser, handler http.Handler) error {
	session, err := yamux.Server(conn, muxConfig())
	if err != nil {
		return err
	}
	defer session.Close()
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 24 * time.Hour}
	return server.Serve(session)
}

// StreamHandler answers a [Stream]. It may read the bytes that follow in while it writes output.
type StreamHandler[In any] func(ctx context.Context, in In, input io.Reader, output io.Writer) error

// Handle serves the call.
func (s Stream[In]) Handle(mux *http.ServeMux, handler StreamHandler[In]) {
	mux.HandleFunc("POST "+s.path, func(w http.ResponseWriter, r *http.Request) {
		err := WriteStream(w, func(output io.Writer) error { return handler.serve(r, output) })
		if err != nil {
			http.Error(w, formatError(err), http.StatusInternalServerError)
		}
	})
}

func (handler StreamHandler[In]) serve(r *http.Request, output io.Writer) error {
	input := bufio.NewReaderSize(r.Body, bufferSize)
	in, err := ReadLine[In](input, maxInputBytes)
	if err != nil {
		return err
	}
	// net/http notices a caller that has left only once the body has been read to its end.
	if r.ContentLength >= 0 {
		_, _ = input.Peek(1)
	}
	err = handler(r.Context(), in, input, output)
	if IsDiskFull(err) {
		return ErrDiskFull
	}
	return err
}

// Handle serves the call.
func (call Call[In, Out]) Handle(mux *http.ServeMux, serve func(context.Context, In) (Out, error)) {
	call.Receive(mux, func(ctx context.Context, in In, _ io.Reader) (Out, error) { return serve(ctx, in) })
}

// Receive serves the call with a function that reads the bytes after its input.
func (call Call[In, Out]) Receive(mux *http.ServeMux, serve func(context.Context, In, io.Reader) (Out, error)) {
	Stream[In](call).Handle(mux, func(ctx context.Context, in In, input io.Reader, output io.Writer) error {
		out, err := serve(ctx, in, input)
		if err != nil {
			return err
		}
		return json.NewEncoder(output).Encode(out)
	})
}
