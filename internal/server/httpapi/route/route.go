// Package route adds routes to the HTTP API, so that all of them describe themselves, fail and
// stream alike. It is part of the server.
package route

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/respawn/respawn/internal/api"
)

// JSONType is the content type of most answers.
const JSONType = "application/json"

// maxBody leaves room for an edited thread at its limit, with each line's end escaped.
const maxBody = 2*api.MaxThreadBytes + 1<<20

// Describe starts the description of a route, given as "METHOD /path".
func Describe(router huma.API, pattern, summary string) huma.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	failure := map[string]*huma.MediaType{JSONType: MediaOf[api.Failure](router)}
	return huma.Operation{
		Method:       method,
		Path:         path,
		Summary:      summary,
		OperationID:  huma.GenerateOperationID(method, path, struct{}{}),
		MaxBodyBytes: maxBody,
		// A large body may take any time on a slow link, as an upload may.
		BodyReadTimeout: -1,
		Responses:       map[string]*huma.Response{"default": {Description: "A failure", Content: failure}},
	}
}

// MediaOf describes a body that is the JSON of a T.
func MediaOf[T any](router huma.API) *huma.MediaType {
	return &huma.MediaType{Schema: router.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")}
}

type response[T any] struct{ Body T }

// JSON adds a route whose answer is one JSON value.
func JSON[In, Out any](router huma.API, pattern, summary string, serve func(context.Context, *In) (Out, error)) {
	huma.Register(router, Describe(router, pattern, summary), func(ctx context.Context, in *In) (*response[Out], error) {
		out, err := serve(ctx, in)
		if err != nil {
			return nil, api.FailureOf(Explain(ctx, err))
		}
		return &response[Out]{Body: out}, nil
	})
}

// Raw adds a route that writes its own answer. Serve returns an error only if it has written nothing.
func Raw[In any](router huma.API, operation huma.Operation, serve func(http.ResponseWriter, *http.Request, *In) error) {
	huma.Register(router, operation, func(_ context.Context, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			r, w := humago.Unwrap(ctx)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			if err := serve(w, r, in); err != nil {
				Fail(w, Explain(r.Context(), err))
			}
		}}, nil
	})
}

// Respond answers with one JSON value.
func Respond[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", JSONType)
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	// This fails only if the client has left.
	_ = encoder.Encode(body)
}

// Fail answers with an error, and the status for its code.
func Fail(w http.ResponseWriter, err error) {
	failure := api.FailureOf(err)
	Respond(w, failure.GetStatus(), failure)
}

// Ended is the cause of a request's context that the server has ended, with the reason for its client.
type Ended struct{ Reason error }

func (e Ended) Error() string { return e.Reason.Error() }

// WhyEnded returns the reason for which the server has ended a request, or nil if it has not.
func WhyEnded(ctx context.Context) error {
	ended, _ := errors.AsType[Ended](context.Cause(ctx))
	return ended.Reason
}

// Explain returns err, unless the server has ended the request. Then that is what made it fail.
func Explain(ctx context.Context, err error) error {
	if reason := WhyEnded(ctx); reason != nil && err != nil {
		return reason
	}
	return err
}
