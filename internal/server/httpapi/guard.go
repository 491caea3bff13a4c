package httpapi

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/sandbox"
)

// guard is the one way to the routes. It finds out who calls, and applies the route's rule.
func (s *Server) guard(routes *http.ServeMux, w http.ResponseWriter, r *http.Request) {
	caller, err := s.identify(r)
	if err != nil {
		if sandbox.CodeOf(err) == sandbox.CodeDenied {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		refuse(w, r, err)
		return
	}
	if _, pattern := routes.Handler(r); !rules[pattern].admits(caller) {
		refuse(w, r, api.Forbidden(fmt.Sprintf("the token %q has the role %s, which may not do this (%s)",
			caller.Owner(), caller.Role(), pattern)))
		return
	}
	ctx := tokens.WithCaller(r.Context(), caller)
	if caller.IsNamed() {
		var stop func()
		ctx, stop = s.whileTokenIsGood(ctx, w)
		defer stop()
	}
	routes.ServeHTTP(w, r.WithContext(ctx))
}

// refuse answers without waiting for the request's body, which a client that streams may never end.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if r.ContentLength < 0 {
		w.Header().Set("Connection", "close")
	}
	route.Fail(w, err)
}

// identify also takes the header that OpenHands' clients send. It reads nothing for the workers' own token.
func (s *Server) identify(r *http.Request) (tokens.Caller, error) {
	value, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		value = r.Header.Get("X-Session-API-Key")
	}
	given := sha256.Sum256([]byte(value))
	own := sha256.Sum256([]byte(s.Token))
	if subtle.ConstantTimeCompare(given[:], own[:]) == 1 {
		return tokens.Caller{}, nil
	}
	return s.Service.Tokens.Identify(r.Context(), value)
}

// lastWordsWait is how long a request whose token is no longer good has to tell its client so.
const lastWordsWait = time.Second

// whileTokenIsGood returns a context that ends when the caller's token is revoked or expires. Once stop has returned,
// nothing touches w.
func (s *Server) whileTokenIsGood(ctx context.Context, w http.ResponseWriter) (_ context.Context, stop func()) {
	ctx, end := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		reason := s.Service.Tokens.Watch(ctx, tokens.CallerOf(ctx))
		if ctx.Err() != nil {
			return
		}
		end(route.Ended{Reason: reason})
		// A route that waits for its client to send or to read does not look at its context. These fail only for a
		// connection that is closed already.
		connection := http.NewResponseController(w)
		_ = connection.SetReadDeadline(time.Now())
		_ = connection.SetWriteDeadline(time.Now().Add(lastWordsWait))
	})
	return ctx, func() {
		end(nil)
		watching.Wait()
	}
}
