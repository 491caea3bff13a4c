package devserver

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	uiserver "github.com/temporalio/ui-server/v2/server"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/server_options"

	"github.com/respawn/respawn/internal/dev"
	"github.com/respawn/respawn/internal/server/dispatch"
)

// serveUI puts Temporal's UI behind a proxy that answers to loopback names alone, so that no web
// page can reach it by DNS rebinding, and that logs it in with the right to read.
func serveUI(ctx context.Context, listener net.Listener, temporalAddress, token string) (stop func()) {
	// It starts at the first request, since most runs never get one.
	start := sync.OnceValue(func() string {
		port, err := dev.FreePort(ctx)
		if err != nil {
			return ""
		}
		ui := uiserver.NewServer(server_options.WithConfigProvider(&uiconfig.Config{
			TemporalGRPCAddress: temporalAddress, Host: loopback, Port: port, EnableUI: true, DefaultNamespace: dev.Namespace,
			DisableWriteActions: true, DisableNewsFetch: true, HideLogs: true, CORS: uiconfig.CORS{CookieInsecure: true},
		}))
		go func() { _ = ui.Start() }() // the proxy reports a server that is not there
		awaitListener(ctx, address(port))
		return address(port)
	})
	proxy := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: start()})
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !dispatch.IsLoopback(r.Host) {
			http.Error(w, "This UI answers to localhost and 127.0.0.1 alone.", http.StatusForbidden)
			return
		}
		proxy.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	return func() { _ = server.Close() }
}

func awaitListener(ctx context.Context, address string) {
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			_ = conn.Close()
			return
		}
	}
}
