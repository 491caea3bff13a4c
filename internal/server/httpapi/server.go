// Package httpapi has a worker's HTTP routes. It is part of the server. A route only translates: it
// reads a request, calls package service, and writes the answer.
package httpapi

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/httpapi/openhands"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/sandbox"
)

// Server is what the routes need.
type Server struct {
	Service *service.Service
	Token   string
	Metrics http.Handler
	// Health is cheap, since anyone may ask for it. Checks has those of respawn doctor.
	Health, Checks func(context.Context) []sandbox.Check

	router huma.API
}

// Handler returns the routes. All but /health and /live need the token.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	s.router = humago.NewWithPrefix(mux, api.Prefix, openAPIConfig(s.Service.Info.Version))
	s.addReads()
	s.addTranscripts()
	s.addLifecycle()
	s.addConversations()
	s.addRewind()
	s.addEgress()
	s.addUploads()
	s.addSessions()
	s.addStreams()
	s.addTerminals()
	s.addWorkingTrees()
	openhands.AddRoutes(s.router, s.Service)
	mux.Handle("GET /metrics", s.Metrics)
	mux.HandleFunc("POST "+api.ObservePath, s.serveObserve)
	mux.HandleFunc("/", serveNotFound)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/health":
			s.serveHealth(w, r)
		case r.URL.Path == "/live":
			// It holds through an outage of Temporal or the bucket, in which a worker still has answers to give.
			route.Respond(w, http.StatusOK, map[string]bool{"live": true})
		case s.authorized(r):
			mux.ServeHTTP(w, r)
		default:
			w.Header().Set("WWW-Authenticate", "Bearer")
			route.Fail(w, errDenied)
		}
	})
}

var errDenied = sandbox.CodeDenied.Errorf(
	"the token is missing or wrong: set RESPAWN_TOKEN to the one in the worker's home")

// authorized also takes the header that OpenHands' clients send.
func (s *Server) authorized(r *http.Request) bool {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		token = r.Header.Get("X-Session-API-Key")
	}
	given := sha256.Sum256([]byte(token))
	own := sha256.Sum256([]byte(s.Token))
	return subtle.ConstantTimeCompare(given[:], own[:]) == 1
}

func serveNotFound(w http.ResponseWriter, r *http.Request) {
	route.Fail(w, sandbox.CodeNotFound.Errorf(
		"there is no route %s %.200q; see %s/openapi.json", r.Method, r.URL.Path, api.Prefix))
}

// serveHealth names what fails and says no more, since it needs no token.
func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	health := map[string]bool{}
	status := http.StatusOK
	for _, check := range s.Health(r.Context()) {
		health[check.Name] = check.OK
		if !check.OK {
			status = http.StatusServiceUnavailable
		}
	}
	route.Respond(w, status, health)
}

// serveObserve answers another worker, which asks what this host has of some sandboxes.
func (s *Server) serveObserve(w http.ResponseWriter, r *http.Request) {
	var placements []records.Placement
	if err := json.NewDecoder(r.Body).Decode(&placements); err != nil {
		route.Fail(w, err)
		return
	}
	observations, err := s.Service.Observe(r.Context(), placements)
	if err != nil {
		route.Fail(w, err)
		return
	}
	route.Respond(w, http.StatusOK, observations)
}
