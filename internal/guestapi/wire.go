package guestapi

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/respawn/respawn/sandbox"
)

// bufferSize is the size of the buffers between HTTP and the multiplexed stream.
const bufferSize = 64 << 10

// errorTrailer carries the error of a stream that failed after it began.
const errorTrailer = "Respawn-Error"

// muxConfig has no timeout that matters, since a paused sandbox is silent for as long as it is paused.
func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	config.MaxStreamWindowSize = 4 << 20
	config.EnableKeepAlive = false
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0 // the other side may be slow to read what is left
	config.ConnectionWriteTimeout = 365 * 24 * time.Hour
	return config
}

// WithLine returns a value as a line of JSON, followed by rest, which may be nil.
func WithLine[T any](value T, rest io.Reader) (io.Reader, error) {
	line, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	head := bytes.NewReader(append(line, '\n'))
	if rest == nil {
		return head, nil
	}
	return io.MultiReader(head, rest), nil
}

// ReadLine reads a line of JSON of at most limit bytes.
func ReadLine[T any](r *bufio.Reader, limit int) (T, error) {
	var value T
	line, err := readLimitedLine(r, limit)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(line, &value)
	return value, err
}

// readLimitedLine accepts a last line that has no line end.
func readLimitedLine(r *bufio.Reader, limit int) ([]byte, error) {
	var line []byte
	for {
		part, err := r.ReadSlice('\n')
		line = append(line, part...)
		switch {
		case len(line) > limit:
			return nil, sandbox.CodeInvalid.Errorf("a message is over the limit of %s", sandbox.Size(limit))
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF) && len(line) > 0:
			return line, nil
		default:
			return line, err
		}
	}
}

// WriteStream sends what write writes as it comes, while the request's body can still be read.
// An empty write starts the response. An error after the start goes in a trailer; one before it is
// returned, for the caller to answer with.
func WriteStream(w http.ResponseWriter, write func(io.Writer) error) error {
	output := &flushingWriter{w: w, controller: http.NewResponseController(w)}
	_ = output.controller.EnableFullDuplex() // HTTP/2 has it without asking
	w.Header().Set("Connection", "close")
	err := write(output)
	if err != nil && output.started {
		w.Header().Set(http.TrailerPrefix+errorTrailer, formatError(err))
		return nil
	}
	return err
}

type flushingWriter struct {
	w          io.Writer
	controller *http.ResponseController
	started    bool
}

func (f *flushingWriter) Write(p []byte) (int, error) {
	f.started = true
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, f.controller.Flush()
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
