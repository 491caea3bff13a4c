package httpapi

import "net/http"

// HasRule reports whether anyone may call the route with a pattern.
func HasRule(pattern string) bool { return rules[pattern] != nobody }

// Guarded puts other routes than the API's behind its guard.
func (s *Server) Guarded(routes *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.guard(routes, w, r) })
}
