// Package httpapi is a worker's HTTP server. It answers reads from the bucket, joins streams to
// guests, and passes operations on to starter. Any worker serves any sandbox.
package httpapi

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// Server is what the routes need.
type Server struct {
	Host *engine.Host
	// Starter is a client of this very server.
	Starter *starter.Client
	Token   string
	Info    api.Info
	Metrics http.Handler
	Checks  func(context.Context) []sandbox.Check

	api huma.API
}

// Handler returns the routes. All but /health need the token.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	config := huma.DefaultConfig("respawn", s.Info.Version)
	config.CreateHooks, config.DocsPath, config.SchemasPath = nil, "", ""
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[sandbox.Agent](), reflect.TypeFor[agentSchema]())
	config.Transformers = append(config.Transformers, asFailure)
	s.api = humago.NewWithPrefix(mux, api.Prefix, config)
	s.addReads()
	s.addOperations()
	s.addThreads()
	s.addControls()
	s.addStreams()
	s.addOpenHands()
	mux.Handle("GET /metrics", s.Metrics)
	mux.HandleFunc("POST /internal/look", s.serveLook)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, sandbox.CodeNotFound.Errorf("there is no route %s %.200q; see %s/openapi.json", r.Method, r.URL.Path, api.Prefix))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/health":
			s.serveHealth(w, r)
		case s.authorized(r):
			mux.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", "Bearer")
			fail(w, sandbox.CodeDenied.Errorf("the token is missing or wrong: set RESPAWN_TOKEN to the one in the worker's home"))
		}
	})
}

// authorized also takes the header that OpenHands clients send.
func (s *Server) authorized(r *http.Request) bool {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		token = r.Header.Get("X-Session-API-Key")
	}
	given, own := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.Token))
	return subtle.ConstantTimeCompare(given[:], own[:]) == 1
}

// serveHealth names what fails and no more, since it needs no token.
func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	health, status := map[string]bool{}, http.StatusOK
	for _, check := range s.Checks(r.Context()) {
		if health[check.Name] = check.OK; !check.OK {
			status = http.StatusServiceUnavailable
		}
	}
	respond(w, status, health)
}

func respond[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has left
}

func fail(w http.ResponseWriter, err error) {
	failure := api.Failure{Cause: sandbox.Public(err)}
	respond(w, failure.GetStatus(), failure)
}
