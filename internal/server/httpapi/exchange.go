package httpapi

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/sandbox"
)

const (
	plainText = "text/plain; charset=utf-8"
	anyBytes  = "application/octet-stream"
)

const (
	// hopsHeader counts the workers that have passed a request on.
	hopsHeader = "Respawn-Hops"
	// maxHops ends a loop between workers that advertise wrong addresses.
	maxHops = 3
)

// exchange is a request whose bodies are streams, and the service that is to serve it.
type exchange struct {
	w       http.ResponseWriter
	r       *http.Request
	service *service.Service
}

// streamer serves a route whose bodies are streams. It returns an error only if it has written nothing.
type streamer[In any] = func(context.Context, *In, exchange) error

// addStream adds a route that reads and writes bytes as they come.
func addStream[In any](s *Server, pattern, summary, contentType string, serve streamer[In]) {
	addStreamOf(s, pattern, summary, contentType, &huma.MediaType{}, serve)
}

// addJSONStream adds a route that writes the JSON of an Out piece by piece.
func addJSONStream[Out, In any](s *Server, pattern, summary string, serve streamer[In]) {
	addStreamOf(s, pattern, summary, route.JSONType, route.MediaOf[Out](s.router), serve)
}

func addStreamOf[In any](s *Server, pattern, summary, contentType string, media *huma.MediaType, serve streamer[In]) {
	operation := route.Describe(s.router, pattern, summary)
	operation.Responses["200"] = &huma.Response{
		Description: "OK",
		Content:     map[string]*huma.MediaType{contentType: media},
	}
	if operation.Method != http.MethodGet {
		operation.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{anyBytes: {}}}
	}
	route.Raw(s.router, operation, func(w http.ResponseWriter, r *http.Request, in *In) error {
		w.Header().Set("Content-Type", contentType)
		x := exchange{w: w, r: r, service: s.Service}
		if x.hops() >= maxHops {
			x.service = s.Service.LocalOnly()
		}
		err := serve(r.Context(), in, x)
		if other, isElsewhere := errors.AsType[*service.OtherHostError](err); isElsewhere {
			x.passOn(other)
			return nil
		}
		return err
	})
}

// hops is 0 for a request that comes straight from a client.
func (x exchange) hops() int {
	hops, _ := strconv.Atoi(x.r.Header.Get(hopsHeader))
	return hops
}

// passOn has the worker of another host serve the request, which keeps its caller's own token.
func (x exchange) passOn(other *service.OtherHostError) {
	// This fails for HTTP/2, which needs no asking.
	_ = http.NewResponseController(x.w).EnableFullDuplex()
	x.w.Header().Del("Content-Type")
	x.w.Header().Set("Connection", "close")
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(other.URL)
			r.Out.Header.Set(hopsHeader, strconv.Itoa(x.hops()+1))
		},
		Transport:     x.service.Fleet.Transport,
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(x.service.Log.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			route.Fail(w, route.Explain(x.r.Context(), other.Unreachable(err)))
		},
	}
	defer x.explainCut()
	proxy.ServeHTTP(x.w, x.r)
}

// explainCut is deferred. A proxy panics to drop the connection of an answer that it cannot finish. If that is because
// this worker has ended the request, the client gets the reason in the trailer instead.
func (x exchange) explainCut() {
	reason := route.WhyEnded(x.r.Context())
	if reason == nil || recover() == nil {
		return
	}
	// This fails only if the client has left.
	_ = guestapi.WriteStream(x.w, func(w io.Writer) error { return errors.Join(startAnswer(w), reason) })
}

// stream sends what write writes as it comes. A failure before the first write is returned, to be
// answered with its status. A later one goes in the trailer Respawn-Error.
func (x exchange) stream(write func(io.Writer) error) error {
	ctx := x.r.Context()
	return guestapi.WriteStream(x.w, func(w io.Writer) error {
		err := write(untilEnded{ctx: ctx, w: w})
		// A guest whose input is cut may end its output as if all were well.
		if reason := route.WhyEnded(ctx); reason != nil {
			return reason
		}
		return err
	})
}

// untilEnded passes nothing on once the server has ended the request, whatever a guest still sends.
type untilEnded struct {
	ctx context.Context
	w   io.Writer
}

func (u untilEnded) Write(p []byte) (int, error) {
	if reason := route.WhyEnded(u.ctx); reason != nil {
		return 0, reason
	}
	return u.w.Write(p)
}

// relay streams all that open gives, and starts the answer as soon as that is open.
func (x exchange) relay(open func() (io.ReadCloser, error)) error {
	return x.stream(func(w io.Writer) error {
		source, err := open()
		if err != nil {
			return err
		}
		defer source.Close()
		if err := startAnswer(w); err != nil {
			return err
		}
		_, err = io.Copy(w, source)
		return err
	})
}

// startAnswer sends a stream's headers, so that the client need not wait for its first bytes.
func startAnswer(w io.Writer) error {
	_, err := w.Write(nil)
	return err
}

// streamBuffered is [exchange.stream] for many small writes. A failure that comes before the buffer
// has first filled is still answered with its status.
func (x exchange) streamBuffered(write func(*bufio.Writer) error) error {
	return x.stream(func(w io.Writer) error {
		// No request body is left to read, so the connection can be used again.
		x.w.Header().Del("Connection")
		answer := &begunWriter{Writer: w}
		out := bufio.NewWriterSize(answer, 64<<10)
		err := write(out)
		if err == nil {
			return out.Flush()
		}
		if answer.begun {
			// The first failure is the one to report.
			_ = out.Flush()
		}
		return sandbox.Public(err)
	})
}

// begunWriter notes whether it has been written to.
type begunWriter struct {
	io.Writer
	begun bool
}

func (w *begunWriter) Write(p []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(p)
}
