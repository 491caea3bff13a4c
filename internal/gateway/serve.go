package gateway

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// Headers are bounded tightly, since many short ones take twenty times their size once they are parsed.
const (
	maxRequestHeaderBytes  = 16 << 10
	maxResponseHeaderBytes = 32 << 10
)

// idleTimeout frees the place of a connection on which nothing is asked.
const idleTimeout = 5 * time.Minute

// quiet keeps a sandbox from filling the gateway's log with what net/http says of its mistakes.
var quiet = log.New(io.Discard, "", 0)

// serveHTTP answers the requests on one connection. It returns once that is closed, or a handler that has taken it
// over has returned.
func serveHTTP(ctx context.Context, conn net.Conn, handle http.HandlerFunc) {
	var handling sync.WaitGroup
	released := make(chan struct{})
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.Add(1)
			defer handling.Done()
			handle(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(released)
			}
		},
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		MaxHeaderBytes:               maxRequestHeaderBytes,
		ReadHeaderTimeout:            idleTimeout,
		IdleTimeout:                  idleTimeout,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     quiet,
	}
	_ = server.Serve(&oneConnection{conn: conn}) // It returns once it has accepted the connection.
	<-released
	handling.Wait()
}

// oneConnection is a listener that has one connection to give.
type oneConnection struct {
	conn     net.Conn
	accepted bool
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *oneConnection) Addr() net.Addr { return l.conn.LocalAddr() }

func (l *oneConnection) Close() error { return nil }
