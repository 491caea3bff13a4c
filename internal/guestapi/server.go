package guestapi

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/respawn/respawn/sandbox"
)

// maxInput leaves room for a prompt and a preamble at their limits, escaped.
const maxInput = 32 << 20

// ErrDiskFull is final, since no retry makes room.
var ErrDiskFull = sandbox.CodeFailed.Errorf("the sandbox's disk is full: remove files with respawn exec, or make room on its host")

// IsDiskFull reports whether a write failed for lack of room.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Serve answers the calls on one worker's connection until it ends.
func Serve(conn io.ReadWriteCloser, handler http.Handler) error {
	session, err := yamux.Server(conn, muxConfig())
	if err != nil {
		return err
	}
	defer session.Close()
	return (&http.Server{Handler: handler, ReadHeaderTimeout: 24 * time.Hour}).Serve(session)
}

// Handle serves the call with a function that may read input while it writes output.
func (s Stream[In]) Handle(mux *http.ServeMux, serve func(ctx context.Context, in In, input io.Reader, output io.Writer) error) {
	mux.HandleFunc("POST "+s.path, func(w http.ResponseWriter, r *http.Request) {
		input := bufio.NewReaderSize(r.Body, 64<<10)
		err := WriteStream(w, func(output io.Writer) error {
			in, err := ReadLine[In](input, maxInput)
			if err != nil {
				return err
			}
			if r.ContentLength >= 0 { // net/http notices a caller that left only once the body is read
				_, _ = input.Peek(1)
			}
			err = serve(r.Context(), in, input, output)
			if IsDiskFull(err) {
				return ErrDiskFull
			}
			return err
		})
		if err != nil {
			http.Error(w, formatError(err), http.StatusInternalServerError)
		}
	})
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

// WriteStream sends what write writes as it comes, while the request's body can still be read.
// An empty write starts the response. An error after the start goes in a trailer; one before it is
// returned, for the caller to answer with.
func WriteStream(w http.ResponseWriter, write func(io.Writer) error) error {
	output := &flushing{w: w, control: http.NewResponseController(w)}
	_ = output.control.EnableFullDuplex() // HTTP/2 has it without asking
	w.Header().Set("Connection", "close")
	err := write(output)
	if err != nil && output.started {
		w.Header().Set(http.TrailerPrefix+errorTrailer, formatError(err))
		return nil
	}
	return err
}

type flushing struct {
	w       io.Writer
	control *http.ResponseController
	started bool
}

func (f *flushing) Write(p []byte) (int, error) {
	f.started = true
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, f.control.Flush()
}

func formatError(err error) string {
	data, _ := json.Marshal(sandbox.Error{Code: sandbox.CodeOf(err), Message: fmt.Sprintf("%.2000s", err)}) // strings always encode
	return string(data)
}
