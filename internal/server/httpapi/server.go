// Package httpapi has a worker's HTTP routes. It is part of the server. A route only translates: it
// reads a request, calls package service, and writes the answer.
package httpapi

import (
	"context"
	"encoding/json"
	"net/http"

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
	// Token is the workers' own.
	Token   string
	Metrics http.Handler
	// Health is cheap, since anyone may ask for it. Checks has those of respawn doctor.
	Health, Checks func(context.Context) []sandbox.Check

	router huma.API
}

// Handler returns the routes. All but /health and /live need a token, and a rule in rules.go.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	s.router = humago.NewWithPrefix(mux, api.Prefix, openAPIConfig(s.Service.Info.Version))
	s.addReads()
	s.addTranscripts()
	s.addLifecycle()
	s.addConversations()
	s.addRewind()
	s.addTrials()
	s.addEgress()
	s.addUploads()
	s.addSessions()
	s.addStreams()
	s.addTerminals()
	s.addWorkingTrees()
	s.addTokens()
	openhands.AddRoutes(s.router, s.Service)
	mux.Handle("GET /metrics", s.Metrics)
	mux.HandleFunc("POST "+api.ObservePath, s.serveObserve)
	mux.HandleFunc(noRoute, serveNotFound)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/health":
			s.serveHealth(w, r)
		case "/live":
			// It holds through an outage of Temporal or the bucket, in which a worker still has answers to give.
			route.Respond(w, http.StatusOK, map[string]bool{"live": true})
		default:
			s.guard(mux, w, r)
		}
	})
}

// noRoute is the pattern that matches whatever no route does.
const noRoute = "/"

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
