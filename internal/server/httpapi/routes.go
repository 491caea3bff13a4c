package httpapi

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// asFailure gives huma's own errors the shape of all others.
func asFailure(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	problems := []string{model.Detail}
	for _, detail := range model.Errors {
		problems = append(problems, strings.TrimPrefix(detail.Location+": "+detail.Message, ": "))
	}
	return api.Failure{Cause: &sandbox.Error{Code: sandbox.CodeInvalid, Message: strings.Join(problems, "; ")}}, nil
}

// schemaName keeps apart the types that share a name across packages.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	if t == reflect.TypeFor[starter.Operation]() {
		return name + "Status"
	}
	return name
}

// agentSchema describes [sandbox.Agent], which is written as a name or as an object.
type agentSchema struct{}

func (agentSchema) Schema(huma.Registry) *huma.Schema {
	texts := &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}}
	return &huma.Schema{Description: "claude, codex, gemini or scripted; or any ACP agent", OneOf: []*huma.Schema{
		{Type: huma.TypeString},
		{Type: huma.TypeObject, AdditionalProperties: false, Properties: map[string]*huma.Schema{
			"command": texts, "state_env": {Type: huma.TypeString}, "session_files": texts,
		}},
	}}
}

// maxBody leaves room for a prompt or an edited thread at its limit, escaped.
const maxBody = 64 << 20

// operation describes a route, given as "METHOD /path".
func (s *Server) operation(route, summary string) huma.Operation {
	method, path, _ := strings.Cut(route, " ")
	failure := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[api.Failure](), true, "")
	return huma.Operation{
		Method: method, Path: path, Summary: summary, OperationID: huma.GenerateOperationID(method, path, struct{}{}), MaxBodyBytes: maxBody,
		Responses: map[string]*huma.Response{"default": {Description: "A failure", Content: map[string]*huma.MediaType{"application/json": {Schema: failure}}}},
	}
}

type response[T any] struct {
	Status int
	Body   T
}

// detachable is the input of a route that may answer before its operation has ended.
type detachable interface{ detached() bool }

// handle adds a route whose answer is JSON.
func handle[In, Out any](s *Server, route, summary string, serve func(context.Context, *In) (Out, error)) {
	huma.Register(s.api, s.operation(route, summary), func(ctx context.Context, in *In) (*response[Out], error) {
		out, err := serve(ctx, in)
		if err != nil {
			return nil, api.Failure{Cause: sandbox.Public(err)}
		}
		if call, ok := any(in).(detachable); ok && call.detached() {
			return &response[Out]{Status: http.StatusAccepted, Body: out}, nil
		}
		return &response[Out]{Status: http.StatusOK, Body: out}, nil
	})
}

// exchange is a request whose bodies are streams.
type exchange struct {
	w http.ResponseWriter
	r *http.Request
}

// writeBuffered sends what write writes. A failure that comes before the buffer has first filled
// is returned, to be answered with its status. A later one goes in the trailer, after all that was written.
func (x exchange) writeBuffered(write func(*bufio.Writer) error) error {
	return guestapi.WriteStream(x.w, func(w io.Writer) error {
		// No request body is left to read, so the connection can be used again.
		x.w.Header().Del("Connection")
		answer := &begunWriter{Writer: w}
		out := bufio.NewWriterSize(answer, 64<<10)
		err := write(out)
		if err == nil {
			return out.Flush()
		}
		if answer.begun {
			_ = out.Flush() // The first failure is the one to report.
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

// streamer serves a route whose bodies are streams.
type streamer[In any] = func(context.Context, *In, exchange) error

// handleJSONStream adds a route that writes the JSON of an Out piece by piece.
func handleJSONStream[Out, In any](s *Server, route, summary string, serve streamer[In]) {
	const contentType = "application/json"
	schema := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Out](), true, "")
	operation := s.operation(route, summary)
	content := map[string]*huma.MediaType{contentType: {Schema: schema}}
	operation.Responses["200"] = &huma.Response{Description: "OK", Content: content}
	registerStream(s, operation, contentType, serve)
}

// handleStream adds a route that reads and writes bytes as they come. A failure after the first
// byte of the answer goes in the trailer Respawn-Error.
func handleStream[In any](s *Server, route, summary, contentType string, serve streamer[In]) {
	operation := s.operation(route, summary)
	operation.Responses["200"] = &huma.Response{Description: "OK", Content: map[string]*huma.MediaType{contentType: {}}}
	if operation.Method != http.MethodGet {
		operation.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"application/octet-stream": {}}}
	}
	registerStream(s, operation, contentType, serve)
}

func registerStream[In any](s *Server, operation huma.Operation, contentType string, serve streamer[In]) {
	huma.Register(s.api, operation, func(_ context.Context, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			r, w := humago.Unwrap(ctx)
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			if err := serve(r.Context(), in, exchange{w, r}); err != nil {
				fail(w, err)
			}
		}}, nil
	})
}
